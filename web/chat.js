import { button, el, field, saved, setText } from "./dom.js";
import { Overlay } from "./overlay.js";
import { SideColumn } from "./side.js";
import { Thread } from "./thread.js";
import { Transcript } from "./transcript.js";

const SIDE_QUESTION = /^\s*\/btw(?:\s+|$)/i;
const STATUS = { idle: "Idle", running: "Working", waiting: "Needs your permission" };

/** Kept when the user looks at another pane, so that an answer goes on arriving. @type {Map<string, Thread>} */
const threads = new Map();

/** One pane or terminal session: its transcript, its composer, its overlay and its side session. */
export class Chat {
  element = el("main");
  #socket;
  #id;
  #transcript;
  #overlay;
  #side;
  #title = el("h1");
  #where = el("p", { class: "aside" });
  #status = el("span", { class: "badge" });
  #field = field("Message", (text) => this.#submit(text));
  #stop = button("Stop", () => this.#socket.call("agentstop", { blockid: this.#id }));

  /**
   * @param {import("./socket.js").Socket} socket
   * @param {Session} session
   * @param {string[]} models
   * @param {AbortSignal} signal
   */
  constructor(socket, session, models, signal) {
    const id = (this.#id = session.sessionId);
    this.#socket = socket;
    this.#transcript = new Transcript(socket, session, signal);
    const { isTerminal } = this.#transcript;
    const focus = () => this.#field.focus();
    const sendToMain = isTerminal ? undefined : this.#draft.bind(this);
    this.#side = new SideColumn(socket, session, { focus, sendToMain }, signal);
    const thread = threads.get(id) ?? new Thread(socket, id);
    threads.set(id, thread);
    const lookAtFiles = this.#side.open.bind(this.#side);
    this.#overlay = new Overlay(socket, thread, { id, models, lookAtFiles, sendToMain, focus }, signal);

    const send = button(isTerminal ? "Ask" : "Send", () => this.#submit(this.#field.value), { class: "primary" });
    const aside = button("/btw", () => this.#overlay.open(""), { "aria-label": "Ask a side question" });
    const remove = isTerminal ? [] : [button("Delete", () => this.#remove(), { class: "quiet" })];
    const column = el(
      "section",
      { class: "column", "aria-label": "Chat" },
      el("header", {}, el("div", { class: "names" }, this.#title, this.#where), this.#status, ...remove),
      el("div", { class: "stage" }, this.#transcript.element, this.#overlay.element),
      el("div", { class: "composer" }, this.#field, aside, this.#stop, send),
    );
    this.element.append(column, this.#side.element);

    this.#field.placeholder = isTerminal ? "Ask a side question" : "Message the agent, or /btw to ask aside";
    this.#field.value = saved.get(`draft:${id}`) ?? "";
    this.#field.addEventListener("input", () => {
      saved.set(`draft:${id}`, this.#field.value);
      if (this.#field.value === "/btw") this.#overlay.warm();
    });
    this.#transcript.addEventListener("change", () => {
      this.#draw();
      if (!isTerminal) this.element.dispatchEvent(new Event("sessionchange", { bubbles: true }));
    });
    document.addEventListener("keydown", (event) => this.#escape(event), { signal });
    this.#draw();
  }

  /** Call once the element is on the page. */
  enter() {
    this.#field.focus();
    this.#overlay.restore();
  }

  /** Escape belongs to what is beside the chat. It never stops the main agent. @param {KeyboardEvent} event */
  #escape(event) {
    if (event.key !== "Escape" || event.repeat || event.isComposing || document.querySelector("dialog[open]")) return;
    if (this.#side.element.contains(document.activeElement)) this.#side.escape();
    else if (this.#overlay.isOpen) this.#overlay.escape();
  }

  /** @param {string} text */
  async #submit(text) {
    if (!text.trim()) return;
    this.#setDraft("");
    if (SIDE_QUESTION.test(text) || this.#transcript.isTerminal) return this.#overlay.open(text.replace(SIDE_QUESTION, "").trim());
    try {
      await this.#socket.call("agentinput", { blockid: this.#id, message: text });
    } catch (error) {
      this.#setDraft(text + this.#field.value);
      throw error;
    }
    await this.#transcript.sync();
  }

  /** Puts an exchange into the composer. Only the user sends it. @param {{question: string, answer: string}} exchange */
  #draft({ question, answer }) {
    const quoted = answer.trim().replace(/^/gm, "> ");
    this.#setDraft([this.#field.value, `I asked on the side: ${question}`, `${quoted}\n\n`].filter(Boolean).join("\n\n"));
    this.#field.focus();
  }

  /** @param {string} text */
  #setDraft(text) {
    this.#field.value = text;
    saved.set(`draft:${this.#id}`, text);
  }

  async #remove() {
    if (!confirm("Delete this pane and its transcript?")) return;
    await this.#side.close();
    await this.#socket.call("deletesubblock", { blockid: this.#id });
  }

  #draw() {
    const { session, isTerminal } = this.#transcript;
    const status = session.status ?? "idle";
    setText(this.#title, session.title ?? "New pane");
    setText(this.#where, [session.harness, session.model, isTerminal && "in a terminal", session.cwd].filter(Boolean).join(" · "));
    setText(this.#status, STATUS[status] + (session.queued ? `, ${session.queued} queued` : ""));
    this.#status.dataset.state = status;
    this.#stop.hidden = isTerminal || status === "idle";
    this.#overlay.describe(session);
  }
}
