import { el } from "./dom.js";
import { region } from "./focus.js";
import { Scroller } from "./scroller.js";

/** A conversation on show. It fires `change` when `session`, `queue` or `isGone` may have changed. */
export class View extends EventTarget {
  element = el("div", { class: "transcript", role: "log", "aria-live": "off", "aria-label": "Transcript", tabindex: "0" });
  session;
  /** @type {Waiting[]} */
  queue = [];
  isGone = false;
  /** Settles when the conversation has first been fetched. */
  loaded = Promise.resolve();
  #socket;
  #scroller;

  /**
   * @param {import("./socket.js").Socket} socket
   * @param {Session} session
   * @param {Element} content
   */
  constructor(socket, session, content) {
    super();
    this.#socket = socket;
    this.session = session;
    this.#scroller = new Scroller(this.element, content);
    region(this.element);
  }

  /** Resolves to a page of events, or to nothing if the conversation is gone. @param {object} which */
  fetch(which) {
    return this.#call("agentevents", which);
  }

  /** @param {string} command @param {object} data */
  async #call(command, data) {
    try {
      const result = await this.#socket.call(command, { blockid: this.session.sessionId, ...data });
      // A terminal session's log can come back.
      this.isGone = false;
      return result;
    } catch (error) {
      if (/** @type {Error} */ (error).cause !== "unknown_block") throw error;
      this.isGone = true;
      this.dispatchEvent(new Event("change"));
    }
  }

  /** Deletes this conversation, unless someone else has done so already. */
  async delete() {
    await this.#call("deletesubblock", {});
    await this.fetch({});
  }

  /** Scrolls to a row and marks it. @param {Element | null | undefined} row */
  point(row) {
    if (!row) throw new Error("That entry is no longer in the conversation.");
    this.#unmark();
    row.classList.add("cited");
    for (const details of [row, ...row.children]) if (details instanceof HTMLDetailsElement) details.open = true;
    this.#scroller.toRow(row);
  }

  toEnd() {
    this.#unmark();
    this.#scroller.toEnd();
  }

  #unmark() {
    this.element.querySelector(".cited")?.classList.remove("cited");
  }
}
