import { el, pause } from "./dom.js";
import { Markdown } from "./markdown.js";
import { describe, effects, permissionRow, settleRow } from "./permission.js";

/** A chat's events, drawn. A row carries the number of the event that began it. */
export class Rows {
  element = el("div", { class: "rows" });
  /** The newest question, and its reply as far as it is shown. */
  last = { question: "", answer: "", isCut: false };
  #socket;
  #session;
  #seq = 0;
  /** @type {{type: string, markdown: Markdown, row: Element} | undefined} */
  #growing;
  /** Tool calls that have no result yet. @type {{id: string, row: HTMLElement}[]} */
  #tools = [];
  /** @type {Map<string, HTMLElement>} */
  #permissions = new Map();

  /**
   * @param {import("./socket.js").Socket} socket
   * @param {Pick<Session, "sessionId" | "cwd">} session
   */
  constructor(socket, session) {
    this.#socket = socket;
    this.#session = session;
  }

  /** @param {Recorded} recorded */
  add({ seq, event }) {
    this.#seq = seq;
    if (event.type === "assistant_text" || event.type === "reasoning") return this.#grow(event.type, event.delta);
    if (event.type === "fork_child" || event.type === "thinking") return;
    if (event.type === "status") this.#dropAttempt();
    this.#growing = undefined;
    switch (event.type) {
      case "user_message":
        this.last = { question: event.text, answer: "", isCut: true };
        return this.#append(el("p", { class: "said" }, event.text));
      case "agent_turn":
        return this.#remark("The agent went on by itself.");
      case "reply_start":
        return this.#remark("The agent turns to your message.");
      case "tool_use":
        return this.#tools.push({ id: event.toolUseId, row: this.#toolRow(event) });
      case "tool_result": {
        const row = this.#takeTool(event.toolUseId);
        if (row && event.isError) mark(row, "Failed");
        return row?.append(el("pre", {}, this.#shorten(event.output) || "No output."));
      }
      case "tool_blocked":
        return mark(this.#takeTool(event.toolUseId) ?? this.#toolRow(event), "Blocked");
      case "permission_request":
        return this.#ask(event);
      case "permission_decision":
        return this.#settle(event.requestId, event.answers ? `Answered: ${Object.values(event.answers).join("; ")}` : event.allowed ? "Allowed" : "Denied");
      case "status":
        return this.#remark(event.message);
      case "error":
        this.#endTurn();
        return event.kind === "cancelled" && !event.reason ? this.#remark("Stopped") : this.#append(el("p", { class: "problem" }, event.message));
      case "done":
        this.last.isCut = false;
        return this.#endTurn();
    }
  }

  /** @param {HTMLElement} row */
  #append(row) {
    row.dataset.seq = String(this.#seq);
    this.element.append(row);
    return row;
  }

  /** @param {string} text */
  #remark(text) {
    this.#append(el("p", { class: "aside" }, text));
  }

  /** @param {string} type @param {string} delta */
  #grow(type, delta) {
    if (this.#growing?.type !== type) {
      const markdown = new Markdown(this.#socket);
      const row = type === "reasoning" ? el("details", { class: "thought" }, el("summary", {}, "Reasoning"), markdown.element) : markdown.element;
      this.#growing = { type, markdown, row: this.#append(row) };
      if (type === "assistant_text" && this.last.answer) this.last.answer += "\n\n";
    }
    this.#growing.markdown.text += delta;
    if (type === "assistant_text") this.last.answer += delta;
  }

  /** A retry voids the text that was being written. */
  #dropAttempt() {
    if (this.#growing?.type !== "assistant_text") return;
    this.last.answer = this.last.answer.slice(0, -this.#growing.markdown.text.length).trimEnd();
    this.#growing.row.remove();
  }

  /** @param {ToolCall} call */
  #toolRow({ tool, input, preview }) {
    const isAboutFiles = preview?.kind === "read" || preview?.kind === "edit";
    const asked = preview?.questions?.map(({ question }) => question);
    const known = preview?.command ?? (isAboutFiles ? preview.paths : asked)?.join(" ");
    // An ACP agent's name for a call is a title that repeats all this.
    const name = known && /\W/.test(tool) ? (preview?.kind ?? "") : tool;
    const summary = this.#shorten(known ?? describe(input)).replaceAll("\n", " ↵ ");
    const row = el("details", { class: "tool" }, el("summary", {}, el("b", {}, this.#shorten(name)), " ", summary));
    if (preview?.edits) row.append(...effects(input, preview));
    return this.#append(row);
  }

  /** @param {string} wanted */
  #takeTool(wanted) {
    const at = this.#tools.findIndex(({ id }) => id === wanted);
    return at < 0 ? undefined : this.#tools.splice(at, 1)[0].row;
  }

  /** Gives paths relative to the project. @param {string} text */
  #shorten(text) {
    const { cwd } = this.#session;
    return cwd && cwd !== "/" ? text.replaceAll(`${cwd}/`, (path, at) => (/[\w./-]/.test(text[at - 1] ?? "") ? path : "")) : text;
  }

  /** @param {PermissionRequest} request */
  #ask(request) {
    const row = permissionRow(request, (allow, answers) => {
      this.#pauseRequests();
      return this.#socket.call("agentpermission", { blockid: this.#session.sessionId, request_id: request.requestId, allow, answers });
    });
    this.#pauseRequests();
    this.#permissions.set(request.requestId, this.#append(row));
  }

  /** Requests move when one comes or goes, so a click that is on its way could land on another. */
  #pauseRequests() {
    for (const row of this.#permissions.values()) pause(...row.querySelectorAll("button"));
  }

  /** @param {string} request @param {string} verdict */
  #settle(request, verdict) {
    const row = this.#permissions.get(request);
    const hadFocus = row?.contains(document.activeElement);
    if (row) settleRow(row, verdict);
    if (hadFocus && !row?.contains(document.activeElement)) this.element.parentElement?.focus();
    this.#permissions.delete(request);
    this.#pauseRequests();
  }

  #endTurn() {
    for (const request of this.#permissions.keys()) this.#settle(request, "Not answered");
  }
}

/** @param {HTMLElement} call @param {string} outcome */
function mark(call, outcome) {
  call.classList.add("failed");
  call.firstElementChild?.prepend(`${outcome}: `);
}
