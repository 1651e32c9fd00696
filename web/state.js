import { setText } from "./dom.js";

const WORDS = { waiting: "needs you", working: "working", idle: "idle", failed: "failed", ended: "ended" };

/**
 * Makes `badge` say how a conversation stands.
 * @param {HTMLElement} badge
 * @param {Session} session
 * @param {(word: string) => string} [phrase]
 */
export function showState(badge, { state = "idle", mayBeWaiting, died, title, live }, phrase = (word) => word) {
  // A pane that no process holds has not ended: its next message starts one.
  if (state === "ended" && live === undefined) state = "idle";
  const word = state === "idle" && title === null ? "new" : WORDS[state];
  setText(badge, phrase(mayBeWaiting ? "working or waiting" : died && state === "ended" ? "died mid-turn" : word));
  badge.dataset.state = state;
  return badge;
}

/** @param {HTMLElement} badge @param {string} word */
export function showDeleted(badge, word) {
  setText(badge, word);
  badge.dataset.state = "deleted";
}
