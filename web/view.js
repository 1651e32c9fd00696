import { el } from "./dom.js";

const NEAR_END_PX = 40;

/** A conversation on show. It fires `change` when `session`, `queue` or `isGone` may have changed. */
export class View extends EventTarget {
  element = el("div", { class: "transcript", role: "log", "aria-live": "off", "aria-label": "Transcript", tabindex: "0" });
  session;
  /** @type {Waiting[]} */
  queue = [];
  isGone = false;
  #socket;
  #isAtEnd = true;

  /**
   * @param {import("./socket.js").Socket} socket
   * @param {Session} session
   * @param {Element} content
   */
  constructor(socket, session, content) {
    super();
    this.#socket = socket;
    this.session = session;
    this.element.append(content);
    this.#keepEndInView(content);
  }

  /** Resolves to a page of events, or to nothing if the conversation is gone. @param {object} which */
  fetch(which) {
    return this.#call("agentevents", which);
  }

  /** @param {string} command @param {object} data */
  async #call(command, data) {
    try {
      return await this.#socket.call(command, { blockid: this.session.sessionId, ...data });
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
    this.#isAtEnd = false;
    this.element.querySelector(".cited")?.classList.remove("cited");
    row.classList.add("cited");
    for (const details of [row, ...row.children]) if (details instanceof HTMLDetailsElement) details.open = true;
    row.scrollIntoView({ block: "start" });
  }

  /** Follows new text only for a reader who is at the end already. @param {Element} content */
  #keepEndInView(content) {
    const view = this.element;
    let top = 0;
    view.addEventListener("scroll", () => {
      const isNear = view.scrollHeight - view.scrollTop - view.clientHeight < NEAR_END_PX;
      this.#isAtEnd = isNear || (this.#isAtEnd && view.scrollTop >= top);
      top = view.scrollTop;
    });
    const observer = new ResizeObserver(() => this.#isAtEnd && view.scrollTo(0, view.scrollHeight));
    for (const box of [view, content]) observer.observe(box);
  }
}
