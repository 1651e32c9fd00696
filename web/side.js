import { acp } from "./acp.js";
import { ensureTrust } from "./dialogs.js";
import { button, copyButton, el, field, saved, setText } from "./dom.js";
import { Transcript } from "./transcript.js";

/** A read-only side session, in a column beside its chat. */
export class SideColumn {
  element = el("aside", { class: "column side", "aria-label": "Side session", hidden: "" });
  #socket;
  #chat;
  #pane;
  #signal;
  /** Ends the session that is open or opening. */
  #current = new AbortController();
  /** @type {Transcript | undefined} */
  #transcript;
  #about = el("p", { class: "aside" });
  #status = el("span", { class: "badge" });
  #stage = el("div", { class: "stage" });
  #field = field("Ask a follow-up", (text) => this.#followUp(text));

  /**
   * @param {import("./socket.js").Socket} socket
   * @param {Session} chat
   * @param {Pick<import("./overlay.js").Pane, "focus" | "sendToMain">} pane
   * @param {AbortSignal} signal
   */
  constructor(socket, chat, pane, signal) {
    this.#socket = socket;
    this.#chat = chat;
    this.#pane = pane;
    this.#signal = signal;
    const close = button("✕", () => this.close(), { class: "quiet", "aria-label": "Close the side session" });
    const toMain = button("Send to main", () => this.#transcript?.last.answer && pane.sendToMain?.(this.#transcript.last));
    toMain.hidden = !pane.sendToMain;
    this.element.append(
      el("header", {}, el("div", { class: "names" }, el("h2", {}, "Side session"), this.#about), this.#status, close),
      this.#stage,
      el("div", { class: "actions" }, copyButton("Copy", () => this.#transcript?.last.answer ?? ""), toMain),
      el("div", { class: "composer" }, this.#field),
    );
    const open = saved.get(this.#key);
    if (open) this.#follow(open);
  }

  get #key() {
    return `side:${this.#chat.sessionId}`;
  }

  /** @param {string} question @param {string} model */
  async open(question, model) {
    if (!(await ensureTrust(this.#chat.cwd ?? "/"))) return;
    await this.close();
    const { signal } = this.#current;
    const rows = el("div", { class: "rows" }, el("p", { class: "said" }, question));
    this.#reveal(el("div", { class: "transcript" }, rows));
    this.#draw("Opening", "running");
    this.#field.focus();
    try {
      const { sessionId } = await acp("_acpmux/btw", { sessionId: this.#chat.sessionId, question, model });
      if (signal.aborted) return await acp("_acpmux/kill", { sessionId });
      saved.set(this.#key, sessionId);
      if (!this.#signal.aborted) this.#follow(sessionId);
    } catch (error) {
      rows.append(el("p", { class: "problem", role: "alert" }, /** @type {Error} */ (error).message), button("Retry", () => this.open(question, model)));
      this.#draw("Failed", "failed");
    }
  }

  escape() {
    const session = this.#transcript?.session;
    if (session && session.status !== "idle") this.#socket.call("agentstop", { blockid: session.sessionId });
    else this.close();
  }

  async close() {
    const blockid = this.#transcript?.session.sessionId;
    this.#forget();
    if (blockid) await this.#socket.call("deletesubblock", { blockid });
  }

  #forget() {
    if (this.element.contains(document.activeElement)) this.#pane.focus();
    this.#current.abort();
    [this.#current, this.#transcript, this.element.hidden] = [new AbortController(), undefined, true];
    saved.set(this.#key, null);
  }

  /** @param {string} sessionId */
  #follow(sessionId) {
    const signal = AbortSignal.any([this.#signal, this.#current.signal]);
    const session = { sessionId, title: null, harness: this.#chat.harness, cwd: this.#chat.cwd };
    const transcript = (this.#transcript = new Transcript(this.#socket, session, signal));
    const draw = () => (transcript.session.status === "idle" ? this.#draw("Idle", "idle") : this.#draw("Reading", "running"));
    transcript.addEventListener("change", draw, { signal });
    transcript.addEventListener("closed", () => this.#forget(), { signal });
    this.#reveal(transcript.element);
  }

  /** @param {Element} content */
  #reveal(content) {
    this.#stage.replaceChildren(content);
    this.element.hidden = false;
  }

  /** @param {string} message */
  async #followUp(message) {
    if (!this.#transcript) return;
    await this.#socket.call("agentinput", { blockid: this.#transcript.session.sessionId, message });
    this.#field.value = "";
  }

  /** @param {string} label @param {string} state */
  #draw(label, state) {
    setText(this.#about, ["read-only", this.#transcript?.session.model].filter(Boolean).join(" · "));
    setText(this.#status, label);
    this.#status.dataset.state = state;
  }
}
