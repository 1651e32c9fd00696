/** Longer than the gap in a double click. */
const PAUSE_MS = 600;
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
 * A field that grows with its text. Enter submits, and Shift-Enter breaks the line.
 * @param {string} label
 * @param {(text: string) => unknown} submit
 * @param {string} key Where its text is saved.
 */
export function field(label, submit, key) {
  const element = remembered(el("textarea", { rows: "1", "aria-label": label, placeholder: label }), key);
  element.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    if (element.value.trim()) submit(element.value);
  });
  return element;
}

/**
 * Has a field keep its text across panes and reloads. Its `write` sets the text.
 * @template {HTMLInputElement | HTMLTextAreaElement} Field
 * @param {Field} element
 * @param {string} key
 */
export function remembered(element, key) {
  element.value = saved.get(key) ?? "";
  element.addEventListener("input", () => saved.set(key, element.value));
  return Object.assign(element, { write: (/** @type {string} */ text) => saved.set(key, (element.value = text)) });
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
  set(key, value) {
    try {
      sessionStorage.setItem(key, JSON.stringify(value));
    } catch {
      // It is past the browser's quota. What was saved before is out of date.
      sessionStorage.removeItem(key);
    }
  },
};
