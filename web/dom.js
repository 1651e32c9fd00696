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
    await navigator.clipboard.writeText(text());
    announce("Copied");
    element.textContent = "Copied";
    setTimeout(() => (element.textContent = label), 1500);
  });
  return element;
}

/**
 * A field that grows with its text. Enter submits, and Shift-Enter breaks the line.
 * @param {string} label
 * @param {(text: string) => unknown} submit
 */
export function field(label, submit) {
  const element = el("textarea", { rows: "1", "aria-label": label, placeholder: label });
  element.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    if (element.value.trim()) submit(element.value);
  });
  return element;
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

/** Shows a problem at the top of the page, or clears it. @param {string} text */
export function banner(text) {
  setText(document.getElementById("banner"), text);
}

/** What this tab remembers across a reload. */
export const saved = {
  /** @param {string} key @returns {any} */
  get: (key) => JSON.parse(sessionStorage.getItem(key) ?? "null"),
  /** @param {string} key @param {unknown} value */
  set: (key, value) => sessionStorage.setItem(key, JSON.stringify(value)),
};
