import { announce, button, el } from "./dom.js";
import { Markdown } from "./markdown.js";

/** A terminal session has no events of its own, so its log is read again this often. */
const POLL_MS = 2000;
const NEAR_END_PX = 40;
const CHANGES_STATUS = ["user_message", "permission_request", "permission_decision", "done", "error"];

/** A chat's events, live. It fires `change` when `session` may have changed, and `closed`. */
export class Transcript extends EventTarget {
  #rows = el("div", { class: "rows" });
  element = el("div", { class: "transcript", role: "log", "aria-live": "off", "aria-label": "Transcript", tabindex: "0" }, this.#rows);
  /** The newest question and its reply. */
  last = { question: "", answer: "" };
  session;
  #socket;
  #seq = 0;
  /** The time of the log that is on show. */
  #logTime = 0;
  /** @type {{type: string, text: string, show: (text: string) => void, row: Element} | undefined} */
  #growing;
  /** Tool calls that have no result yet. @type {{id: string, row: HTMLElement}[]} */
  #tools = [];
  /** @type {Map<string, HTMLElement>} */
  #permissions = new Map();

  /**
   * @param {import("./socket.js").Socket} socket
   * @param {Session} session
   * @param {AbortSignal} signal Ends the following.
   */
  constructor(socket, session, signal) {
    super();
    this.#socket = socket;
    this.session = session;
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
    /** @type {{session: Session, events: Recorded[], hasMore: boolean} | undefined} */
    const page = await this.#socket.call("agentevents", { blockid: this.session.sessionId, after_seq: this.#seq }).catch(() => undefined);
    if (!page) {
      if (this.#socket.isOpen) this.dispatchEvent(new Event("closed"));
      return;
    }
    if (this.isTerminal && page.events[0]?.at !== this.#logTime) {
      // A log can be rewound, so it is shown afresh.
      this.#logTime = page.events[0]?.at;
      [this.#seq, this.#growing, this.#tools] = [0, undefined, []];
      this.#rows.replaceChildren();
    }
    for (const recorded of page.events.filter(({ seq }) => seq > this.#seq)) this.#add(recorded);
    this.session = page.session;
    this.dispatchEvent(new Event("change"));
    if (page.hasMore) await this.sync();
  }

  /** @param {Recorded} recorded */
  #hear(recorded) {
    const { seq, event } = recorded;
    if (seq === 0 || seq === this.#seq + 1) this.#add(recorded);
    if (event.type === "done") announce(`Reply: ${event.response}`);
    if (event.type === "error") announce(event.message);
    if (event.type === "permission_request") announce(`The agent asks to use ${event.tool}`);
    if (seq === 0 || seq > this.#seq || CHANGES_STATUS.includes(event.type)) this.sync();
  }

  /** @param {Recorded} recorded */
  #add({ seq, event }) {
    this.#seq = Math.max(seq, this.#seq);
    if (event.type === "assistant_text" || event.type === "reasoning") return this.#grow(event.type, event.delta);
    if (event.type === "fork_child") return;
    if (event.type === "status" && this.#growing?.type === "assistant_text") this.#growing.row.remove();
    this.#growing = undefined;
    switch (event.type) {
      case "user_message":
        this.last = { question: event.text, answer: "" };
        return this.#rows.append(el("p", { class: "said" }, event.text));
      case "tool_use": {
        const summary = el("summary", {}, el("b", {}, event.tool), " ", describe(event.input));
        const row = el("details", { class: "tool" }, summary);
        this.#tools.push({ id: event.toolUseId, row });
        return this.#rows.append(row);
      }
      case "tool_result": {
        const at = this.#tools.findIndex(({ id }) => id === event.toolUseId);
        const [tool] = at < 0 ? [] : this.#tools.splice(at, 1);
        tool?.row.classList.add(event.isError ? "failed" : "finished");
        return tool?.row.append(el("pre", {}, event.output || "No output."));
      }
      case "permission_request":
        return this.#askPermission(event.requestId, event.tool, event.input);
      case "permission_decision":
        return this.#settle(event.requestId, event.allowed ? "Allowed" : "Denied");
      case "status":
        return this.#rows.append(el("p", { class: "aside" }, event.message));
      case "error":
        for (const request of this.#permissions.keys()) this.#settle(request, "Not answered");
        return this.#rows.append(event.kind === "cancelled" ? el("p", { class: "aside" }, "Stopped") : el("p", { class: "problem" }, event.message));
      case "done":
        this.last.answer = event.response;
    }
  }

  /** @param {string} type @param {string} delta */
  #grow(type, delta) {
    if (this.#growing?.type !== type) {
      const markdown = new Markdown(this.#socket);
      const row = type === "reasoning" ? el("details", { class: "thought" }, el("summary", {}, "Reasoning"), markdown.element) : markdown.element;
      this.#growing = { type, text: "", show: (text) => (markdown.text = text), row };
      this.#rows.append(row);
    }
    this.#growing.show((this.#growing.text += delta));
  }

  /** @param {string} request @param {string} tool @param {unknown} input */
  #askPermission(request, tool, input) {
    const decide = (/** @type {boolean} */ allow) => this.#socket.call("agentpermission", { blockid: this.session.sessionId, request_id: request, allow });
    const actions = el("div", { class: "actions" }, button("Allow", () => decide(true), { class: "primary" }), button("Deny", () => decide(false)));
    const question = el("p", {}, "The agent asks to use ", el("b", {}, tool));
    const row = el("div", { class: "permission", role: "group", "aria-label": "Permission request" }, question, el("pre", {}, describe(input, "\n")), actions);
    this.#permissions.set(request, row);
    this.#rows.append(row);
  }

  /** @param {string} request @param {string} verdict */
  #settle(request, verdict) {
    const row = this.#permissions.get(request);
    if (row?.contains(document.activeElement)) this.element.focus();
    row?.replaceWith(el("p", { class: "aside" }, verdict));
    this.#permissions.delete(request);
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
    for (const box of [view, this.#rows]) observer.observe(box);
  }
}

/** A tool's arguments, without the noise of JSON. @param {unknown} input */
function describe(input, separator = " ") {
  const plain = (/** @type {unknown} */ value) => (typeof value === "string" ? value : JSON.stringify(value));
  if (input === null || typeof input !== "object") return input === null ? "" : plain(input);
  const fields = Object.entries(input);
  return fields.map(([name, value]) => (fields.length > 1 ? `${name}: ` : "") + plain(value)).join(separator);
}
