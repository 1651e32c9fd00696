import { Composer } from "./composer.js";
import { ask, ensureTrust } from "./dialogs.js";
import { button, el, setText } from "./dom.js";
import { Log } from "./log.js";
import { Overlay } from "./overlay.js";
import { SideColumn } from "./side.js";
import { showState } from "./state.js";
import { Thread } from "./thread.js";
import { Transcript } from "./transcript.js";

const SIDE_QUESTION = /^\s*\/btw(?:\s+|$)/i;

/** Kept when the user looks at another pane, so that an answer goes on arriving. @type {Map<string, Thread>} */
const threads = new Map();

/**
 * One pane or terminal session: its transcript, its composer, its overlay and its side session.
 * Its element fires `sessionchange`, `choose` with the id of a new pane, and `leave` once the user has deleted it.
 */
export class Chat {
  element = el("main");
  #socket;
  #id;
  #isTerminal;
  #transcript;
  #composer;
  #overlay;
  #side;
  #title = el("h1");
  #where = el("p", { class: "aside" });
  #status = el("span", { class: "badge" });
  #problem = el("p", { class: "problem", role: "alert" });
  #delete = button("Delete", () => this.#remove(), { class: "quiet" });

  /**
   * @param {import("./socket.js").Socket} socket
   * @param {Session} session
   * @param {string[]} models
   * @param {AbortSignal} signal
   */
  constructor(socket, session, models, signal) {
    const id = (this.#id = session.sessionId);
    this.#socket = socket;
    const isTerminal = (this.#isTerminal = session.live !== undefined);
    this.#transcript = new (isTerminal ? Log : Transcript)(socket, session, signal);
    const aside = button("/btw", () => this.#overlay.open(""), { "aria-label": "Ask a side question" });
    const looks = { label: "Message", action: isTerminal ? "Ask" : "Send", buttons: [aside], divert: this.#askAside.bind(this) };
    this.#composer = new Composer(socket, this.#transcript, looks, signal);
    const { field } = this.#composer;
    const focus = () => field.focus();
    const sendToMain = isTerminal ? undefined : this.#draft.bind(this);
    this.#side = new SideColumn(socket, session, { focus, sendToMain }, signal);
    const thread = threads.get(id) ?? new Thread(socket, id);
    threads.set(id, thread);
    const lookAtFiles = this.#side.open.bind(this.#side);
    const [fork, reveal] = [this.#fork.bind(this), this.#transcript.reveal.bind(this.#transcript)];
    this.#overlay = new Overlay(socket, thread, { id, models, lookAtFiles, sendToMain, fork, reveal, focus }, signal);

    const column = el(
      "section",
      { class: "column", "aria-label": "Chat" },
      el("header", {}, el("div", { class: "names" }, this.#title, this.#where), this.#status, this.#delete),
      el("div", { class: "stage" }, this.#transcript.element, this.#overlay.element),
      this.#problem,
      this.#composer.element,
    );
    this.element.append(column, this.#side.element);

    this.#delete.hidden = isTerminal;
    field.placeholder = isTerminal ? "Ask a side question" : "Message the agent, or /btw to ask aside";
    field.addEventListener("input", () => field.value === "/btw" && this.#overlay.warm());
    this.#transcript.addEventListener("change", () => {
      this.#draw();
      if (!isTerminal) this.#tell("sessionchange");
    });
    this.#transcript.addEventListener("closed", () => this.#showGone());
    document.addEventListener("keydown", (event) => this.#escape(event), { signal });
    this.#draw();
  }

  /** Call once the element is on the page. */
  enter() {
    this.#composer.field.focus();
    this.#overlay.restore();
  }

  /** Returns the id of the side session that is in view. @param {Session[]} sides Every open one. */
  showSide(sides) {
    this.#side.update(sides.filter(({ tags }) => tags?.side === this.#id));
    return this.#side.id;
  }

  /** @param {string} name @param {string} [detail] */
  #tell(name, detail) {
    this.element.dispatchEvent(new CustomEvent(name, { bubbles: true, detail }));
  }

  /** Escape belongs to what is beside the chat. It never stops the main agent. @param {KeyboardEvent} event */
  #escape(event) {
    if (event.key !== "Escape" || event.repeat || event.isComposing || document.querySelector("dialog[open]")) return;
    // Or the same key would dismiss a dialog that it opens.
    event.preventDefault();
    if (this.#side.element.contains(document.activeElement)) this.#side.escape();
    else if (this.#overlay.isOpen) this.#overlay.escape();
  }

  /** Says whether the text is a side question. @param {string} text */
  #askAside(text) {
    const isAside = SIDE_QUESTION.test(text) || this.#isTerminal;
    if (isAside && this.#overlay.open(text.replace(SIDE_QUESTION, "").trim())) this.#composer.field.write("");
    return isAside;
  }

  /** @param {import("./overlay.js").Quote} quote */
  #draft({ question, answer, isCut }) {
    const quoted = `${answer.trim()}${isCut ? " [cut off here]" : ""}`.replace(/^/gm, "> ");
    this.#composer.draft(`I asked on the side: ${question}\n\n${quoted}\n\n`);
  }

  /** @param {Link} link */
  async #fork(link) {
    if (!(await ensureTrust(this.#transcript.session.cwd ?? "/"))) return;
    const { sessionId } = await this.#socket.call("forkpane", { block_id: this.#id, ...link });
    this.#tell("choose", sessionId);
  }

  async #remove() {
    const lost = "Its transcript, its side questions and its side sessions are deleted from btw.";
    const kept = `${this.#transcript.session.harness} keeps its own log of the conversation.`;
    if (!(await ask("Delete this pane?", "Delete", el("p", {}, lost), el("p", {}, kept)))) return;
    await this.#socket.call("deletesubblock", { blockid: this.#id });
    this.#tell("leave");
  }

  #showGone() {
    const what = this.#isTerminal ? "This session's log is gone." : "This pane has been deleted.";
    setText(this.#problem, `${what} Your draft stays here until you choose another.`);
    this.#composer.disable();
    this.#delete.hidden = this.#status.hidden = true;
    this.#tell("sessionchange");
  }

  #draw() {
    const { session } = this.#transcript;
    setText(this.#title, session.title ?? "New pane");
    setText(this.#where, [session.harness, session.model, this.#isTerminal && "in a terminal", session.cwd].filter(Boolean).join(" · "));
    showState(this.#status, session, (word) => word[0].toUpperCase() + word.slice(1) + (session.queued ? `, ${session.queued} queued` : ""));
    this.#overlay.describe(session);
  }
}
