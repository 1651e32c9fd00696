import { announce, el } from "./dom.js";
import { Rows } from "./rows.js";

/** A terminal session has no events of its own, so its log is read again this often. */
const POLL_MS = 2000;
const NEAR_END_PX = 40;
const CHANGES_STATUS = ["user_message", "agent_turn", "permission_request", "permission_decision", "done", "error"];

/** A chat's events, live. It fires `change` when `session` or `queue` may have changed, and `closed`. */
export class Transcript extends EventTarget {
  element = el("div", { class: "transcript", role: "log", "aria-live": "off", "aria-label": "Transcript", tabindex: "0" });
  rows;
  session;
  /** @type {Waiting[]} */
  queue = [];
  #socket;
  #seq = 0;
  /** The time of the log that is on show. */
  #logTime = 0;

  /**
   * @param {import("./socket.js").Socket} socket
   * @param {Session} session
   * @param {AbortSignal} signal Ends the following.
   */
  constructor(socket, session, signal) {
    super();
    this.#socket = socket;
    this.session = session;
    this.rows = new Rows(socket, session);
    this.element.append(this.rows.element);
    for (const name of ["open", "lost"]) socket.addEventListener(name, () => this.sync(), { signal });
    signal.addEventListener("abort", socket.listen("agent_event", `block:${session.sessionId}`, (it) => this.#hear(it)));
    if (this.isTerminal) {
      const timer = setInterval(() => this.sync(), POLL_MS);
      signal.addEventListener("abort", () => clearInterval(timer));
    }
    this.#keepEndInView();
    this.sync();
  }

  get isTerminal() {
    return this.session.live !== undefined;
  }

  /** Fetches what has not been shown yet. */
  async sync() {
    /** @type {{session: Session, queue?: Waiting[], events: Recorded[], hasMore: boolean}} */
    let page;
    try {
      page = await this.#socket.call("agentevents", { blockid: this.session.sessionId, after_seq: this.#seq });
    } catch (error) {
      if (/** @type {Error} */ (error).cause !== "unknown_block") throw error;
      this.dispatchEvent(new Event("closed"));
      return;
    }
    if (this.isTerminal && page.events[0]?.at !== this.#logTime) {
      // A log can be rewound, so it is shown afresh.
      [this.#logTime, this.#seq] = [page.events[0]?.at, 0];
      this.rows.element.replaceChildren();
    }
    for (const recorded of page.events.filter(({ seq }) => seq > this.#seq)) this.#add(recorded);
    [this.session, this.queue] = [page.session, page.queue ?? []];
    this.dispatchEvent(new Event("change"));
    if (page.hasMore) await this.sync();
  }

  /** @param {Recorded} recorded */
  #hear(recorded) {
    const { seq, event } = recorded;
    if (seq === this.#seq + 1 || (seq === 0 && event.type === "error")) this.#add(recorded);
    if (event.type === "done") announce(`Reply: ${event.response}`);
    if (event.type === "error") announce(event.message);
    if (event.type === "permission_request") announce("The agent needs you");
    if (seq === 0 || seq > this.#seq || CHANGES_STATUS.includes(event.type)) this.sync();
  }

  /** @param {Recorded} recorded */
  #add(recorded) {
    this.#seq = Math.max(recorded.seq, this.#seq);
    this.rows.add(recorded);
  }

  /** Follows new text only for a reader who is at the end already. */
  #keepEndInView() {
    const view = this.element;
    let [isAtEnd, top] = [true, 0];
    view.addEventListener("scroll", () => {
      const isNear = view.scrollHeight - view.scrollTop - view.clientHeight < NEAR_END_PX;
      isAtEnd = isNear || (isAtEnd && view.scrollTop >= top);
      top = view.scrollTop;
    });
    const observer = new ResizeObserver(() => isAtEnd && view.scrollTo(0, view.scrollHeight));
    for (const box of [view, this.rows.element]) observer.observe(box);
  }
}
