// When a button cannot be pressed. It can have several reasons at once.
import { button } from "./dom.js";
import { notify } from "./messages.js";

/** Longer than the gap in a double click. */
const PAUSE_MS = 600;

/** @type {WeakMap<Element, Set<string>>} */
const obstacles = new WeakMap();
/** @type {WeakMap<Element, number>} */
const pauses = new WeakMap();
/** Some are not on the page yet, and most are soon gone from it. @type {Set<WeakRef<HTMLButtonElement>>} */
const dependants = new Set();
let isOnline = false;

export class Offline extends Error {
  constructor() {
    super("btw cannot be reached. Check that `btw serve` is running in a terminal.");
  }
}

/**
 * @param {HTMLButtonElement} control
 * @param {"offline" | "paused" | "busy" | "gone"} reason
 * @param {boolean} holds
 */
export function block(control, reason, holds) {
  const reasons = obstacles.get(control) ?? new Set();
  if (holds) reasons.add(reason);
  else reasons.delete(reason);
  obstacles.set(control, reasons);
  control.toggleAttribute("disabled", reasons.size > 0);
}

/** Disables buttons for a moment, so that a click meant for what was there before does nothing. @param {...HTMLButtonElement} controls */
export function pause(...controls) {
  for (const control of controls) {
    block(control, "paused", true);
    clearTimeout(pauses.get(control));
    pauses.set(control, setTimeout(() => block(control, "paused", false), PAUSE_MS));
  }
}

/** Has a button disabled while the server is away. @param {HTMLButtonElement} control */
export function needsServer(control) {
  dependants.add(new WeakRef(control));
  block(control, "offline", !isOnline);
  return control;
}

/**
 * A button whose action needs the server.
 * @param {string} label
 * @param {() => unknown} action
 * @param {Record<string, string>} [attributes]
 */
export function serverButton(label, action, attributes) {
  return needsServer(button(label, () => attempt(action), attributes));
}

/** Does what the user asked for. Unlike the page's own calls, it must not fail in silence. @param {() => unknown} action */
export async function attempt(action) {
  try {
    await action();
  } catch (error) {
    if (!(error instanceof Offline)) throw error;
    notify("That may not have been done, because the connection to btw was lost.");
  }
}

/** @param {boolean} online */
export function setOnline(online) {
  isOnline = online;
  for (const dependant of dependants) {
    const control = dependant.deref();
    if (control) block(control, "offline", !online);
    else dependants.delete(dependant);
  }
}
