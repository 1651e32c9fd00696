const COPIED_MS = 2000;

/**
 * Builds an element. Strings become text nodes, so they can never be markup.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string>} [attributes]
 * @param {...(Node | string)} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function el(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

/**
 * @param {string} label
 * @param {() => unknown} action
 * @param {Record<string, string>} [attributes]
 */
export function button(label, action, attributes = {}) {
  const element = el("button", { type: "button", ...attributes }, label);
  element.addEventListener("click", action);
  return element;
}

/**
 * @param {string} label
 * @param {() => string} text
 */
export function copyButton(label, text) {
  const element = button(label, async () => {
    const outcome = await copy(text());
    announce(outcome);
    element.textContent = outcome;
    setTimeout(() => (element.textContent = label), COPIED_MS);
  });
  return element;
}

/** Says what happened. @param {string} text */
async function copy(text) {
  if (!text) return "Nothing to copy";
  try {
    await navigator.clipboard.writeText(text);
    return "Copied";
  } catch {
    return "The browser refused";
  }
}

/**
 * Leaves an unchanged text alone, so that a selection in it survives and it is not read out again.
 * @param {Element | null} element
 * @param {string} text
 */
export function setText(element, text) {
  if (element && element.textContent !== text) element.textContent = text;
}

/** Tells a screen reader. @param {string} text */
export function announce(text) {
  setText(document.getElementById("announcer"), text);
}

/**
 * Gives `parent` these children, and leaves alone those that are in place, with their focus.
 * @param {Element} parent
 * @param {Element[]} children
 */
export function arrange(parent, children) {
  const [kept, focused] = [new Set(children), document.activeElement];
  for (const child of [...parent.children]) if (!kept.has(child)) child.remove();
  let next = parent.firstElementChild;
  for (const child of children) {
    if (child === next) next = next.nextElementSibling;
    else parent.insertBefore(child, next);
  }
  if (focused instanceof HTMLElement && focused !== document.activeElement) focused.focus({ preventScroll: true });
}
