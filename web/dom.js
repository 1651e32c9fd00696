/** Longer than the gap in a double click. */
const PAUSE_MS = 600;
const COPIED_MS = 2000;
const NOTICE_MS = 8000;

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

/** @type {WeakMap<Element, number>} */
const pauses = new WeakMap();

/** Disables buttons for a moment, so that a click meant for what was there before does nothing. @param {...HTMLButtonElement} buttons */
export function pause(...buttons) {
  for (const element of buttons) {
    element.disabled = true;
    clearTimeout(pauses.get(element));
    pauses.set(element, setTimeout(() => (element.disabled = false), PAUSE_MS));
  }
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

/** Shows the state of the connection at the top of the page, or clears it. @param {string} text */
export function banner(text) {
  setText(document.getElementById("banner"), text);
}

/** @type {number | undefined} */
let noticeTimer;

/** Says something at the top of the page for a while. @param {string} text */
export function notify(text) {
  const notice = document.getElementById("notice");
  setText(notice, text);
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => setText(notice, ""), NOTICE_MS);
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
