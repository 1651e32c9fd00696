import { acp } from "./acp.js";
import { Composer } from "./composer.js";
import { ask, ensureTrust } from "./dialogs.js";
import { button, copyButton, el, saved, setText } from "./dom.js";
import { showState } from "./state.js";
import { Transcript } from "./transcript.js";

/** A read-only side session, in a column beside its chat. The server's list says which are open. */
export class SideColumn {
  element = el("aside", { class: "column side", "aria-label": "Side session", hidden: "" });
  #socket;
  #chat;
  #pane;
  #signal;
  /** @type {{transcript: Transcript, composer: Composer, following: AbortController} | undefined} */
  #shown;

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
  }

  get id() {
    return this.#shown?.transcript.session.sessionId;
  }

  /** Shows the one that the user chose, or else any that is open. @param {Session[]} sides Those beside this chat. */
  update(sides) {
    const wanted = sides.find(({ sessionId }) => sessionId === saved.get("side")) ?? (this.#shown ? undefined : sides.at(0));
    if (wanted) this.#follow(wanted.sessionId);
  }

  /**
   * Resolves to whether the user went through with it. The agent starts afterwards, in view.
   * @param {{question: string, model: string} & Link} asking
   */
  async open(asking) {
    if (!(await ensureTrust(this.#chat.cwd ?? "/"))) return false;
    if (this.#shown && !(await confirmLoss("Replace the open side session?", "Replace"))) return false;
    const replaced = this.id;
    const { sessionId } = await acp("_acpmux/btw", { sessionId: this.#chat.sessionId, ...asking, wait: false });
    if (!this.#signal.aborted) this.#follow(sessionId);
    this.#shown?.composer.field.focus();
    if (replaced) await this.#socket.call("deletesubblock", { blockid: replaced });
    return true;
  }

  async escape() {
    if (this.#shown?.transcript.session.turnId) await this.#shown.composer.stop();
    else if (await confirmLoss("Close the side session?", "Close")) await this.#close();
  }

  async #close() {
    await this.#socket.call("deletesubblock", { blockid: this.id });
    await this.#shown?.transcript.sync();
  }

  #hide() {
    if (this.element.contains(document.activeElement)) this.#pane.focus();
    this.#shown?.following.abort();
    [this.#shown, this.element.hidden] = [undefined, true];
    this.element.dispatchEvent(new Event("sessionchange", { bubbles: true }));
  }

  /** @param {string} sessionId */
  #follow(sessionId) {
    saved.set("side", sessionId);
    if (sessionId === this.id) return;
    this.#shown?.following.abort();
    const following = new AbortController();
    const signal = AbortSignal.any([this.#signal, following.signal]);
    const transcript = new Transcript(this.#socket, { sessionId, title: null, harness: this.#chat.harness, cwd: this.#chat.cwd }, signal);
    const composer = new Composer(this.#socket, transcript, { label: "Ask a follow-up", action: "Ask" }, signal);
    const { rows } = transcript;
    const [about, status] = [el("p", { class: "aside" }, "read-only"), el("span", { class: "badge" })];
    const close = button("✕", () => this.#close(), { class: "quiet", "aria-label": "Close the side session" });
    const retry = button("Retry", () => composer.send(rows.last.question), { hidden: "" });
    const toMain = this.#pane.sendToMain ? [button("Send to main", () => rows.last.answer && this.#pane.sendToMain?.(rows.last))] : [];
    this.element.replaceChildren(
      el("header", {}, el("div", { class: "names" }, el("h2", {}, "Side session"), about), status, close),
      el("div", { class: "stage" }, transcript.element),
      el("div", { class: "actions" }, retry, copyButton("Copy", () => rows.last.answer), ...toMain),
      composer.element,
    );
    const draw = () => {
      const { session } = transcript;
      setText(about, ["read-only", session.model].filter(Boolean).join(" · "));
      showState(status, session, (word) => word[0].toUpperCase() + word.slice(1));
      retry.hidden = Boolean(session.turnId) || !rows.last.isCut;
    };
    transcript.addEventListener("change", draw, { signal });
    transcript.addEventListener("closed", () => this.#hide(), { signal });
    [this.#shown, this.element.hidden] = [{ transcript, composer, following }, false];
  }
}

/** @param {string} title @param {string} accept */
function confirmLoss(title, accept) {
  return ask(title, accept, el("p", {}, "Its questions and answers are deleted."));
}
