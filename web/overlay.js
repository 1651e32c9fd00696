import { announce, button, copyButton, el, field, saved, setText } from "./dom.js";
import { facts, isRunning } from "./exchange.js";
import { Markdown } from "./markdown.js";

const LABELS = { waiting: "Waiting", thinking: "Thinking", retrying: "Retrying", streaming: "Answering", answered: "Answered", cancelled: "Cancelled", failed: "Failed" };
const CLOCK_MS = 100;
const LINE_PX = 40;

/**
 * What the overlay asks of the pane that it lies over.
 * @typedef {object} Pane
 * @property {string} id
 * @property {string[]} models
 * @property {(question: string, model: string) => unknown} lookAtFiles
 * @property {((exchange: {question: string, answer: string}) => void) | undefined} sendToMain
 * @property {() => void} focus
 */

/** The `/btw` overlay. It is not modal: the pane below keeps streaming, and stays usable. */
export class Overlay {
  element = el("section", { class: "overlay", role: "dialog", "aria-label": "Side question", hidden: "" });
  #thread;
  #pane;
  #markdown;
  /** Past the last exchange until something is asked. */
  #shown = Infinity;
  /** The first exchange that a follow-up carries along. */
  #since = Infinity;

  #about = el("span", { class: "about" });
  #agent = el("span", { class: "badge" });
  #place = el("span", { class: "place" });
  #earlier = button("‹", () => this.#step(-1), { "aria-label": "Earlier question", title: "Earlier question (Alt+↑)" });
  #later = button("›", () => this.#step(1), { "aria-label": "Later question", title: "Later question (Alt+↓)" });
  #question = el("h2");
  #hint = el("p", { class: "aside" }, "Ask anything about this conversation. The agent is not interrupted, and never sees the question.");
  #message = el("p", { class: "message" });
  #body = el("div", { class: "body", role: "region", "aria-label": "Answer", tabindex: "0" });
  #phase = el("span", { class: "badge phase" });
  #facts = el("span", { class: "facts" });
  #field = field("Ask a side question", (text) => this.#submit(text));
  #model = el("input", { "aria-label": "Model", placeholder: "Default model", list: "models", spellcheck: "false" });
  #cancel = button("Cancel", () => this.escape());
  #retry = button("Retry", () => this.#ask(this.#exchange?.question ?? ""));
  #copy = copyButton("Copy", () => this.#exchange?.answer ?? "");
  #files = button("Look at the files", () => this.#lookAtFiles());
  #toMain = button("Send to main", () => this.#sendToMain());

  /**
   * @param {import("./socket.js").Socket} socket
   * @param {import("./thread.js").Thread} thread
   * @param {Pane} pane
   * @param {AbortSignal} signal
   */
  constructor(socket, thread, pane, signal) {
    this.#thread = thread;
    this.#pane = pane;
    this.#markdown = new Markdown(socket);
    this.#body.append(this.#question, this.#hint, this.#markdown.element, this.#message);
    const close = button("✕", () => this.close(), { "aria-label": "Close", title: "Close (Esc)" });
    const models = el("datalist", { id: "models" }, ...pane.models.map((value) => el("option", { value })));
    this.element.append(
      el("header", {}, el("b", { class: "mark" }, "btw"), this.#about, this.#agent, this.#earlier, this.#place, this.#later, close),
      this.#body,
      el("p", { class: "status" }, this.#phase, this.#facts),
      el("div", { class: "composer" }, this.#field),
      el("div", { class: "actions" }, this.#cancel, this.#retry, this.#copy, this.#files, this.#toMain, this.#model, models),
    );
    this.#model.addEventListener("change", () => thread.warm(this.#model.value));
    this.element.addEventListener("keydown", (event) => this.#navigate(event));
    thread.addEventListener("change", () => this.#draw(), { signal });
    thread.addEventListener("end", () => this.#announceEnd(), { signal });
    const clock = setInterval(() => isRunning(this.#exchange) && this.#draw(), CLOCK_MS);
    signal.addEventListener("abort", () => clearInterval(clock));
  }

  get isOpen() {
    return !this.element.hidden;
  }

  get #exchange() {
    return this.#thread.exchanges.at(this.#shown);
  }

  /** Opens again as it was before a reload. */
  restore() {
    const place = saved.get(`overlay:${this.#pane.id}`);
    if (!place) return;
    [this.#shown, this.#since] = [place.shown ?? Infinity, place.since ?? Infinity];
    this.#reveal();
  }

  /** Starts a new line of questions. @param {string} question May be empty. */
  open(question) {
    const count = this.#thread.exchanges.length;
    this.#shown = this.#since = this.#thread.running ? count - 1 : Infinity;
    this.#reveal();
    this.#field.value = question;
    if (question) this.#submit(question);
    else this.warm();
  }

  warm() {
    this.#thread.warm(this.#model.value);
  }

  escape() {
    if (this.#thread.running) this.#thread.cancel();
    else this.close();
  }

  close() {
    this.#thread.cancel();
    this.element.hidden = true;
    saved.set(`overlay:${this.#pane.id}`, null);
    this.#pane.focus();
  }

  /** @param {Session} session */
  describe(session) {
    const isWorking = session.status === "running" || session.status === "waiting";
    setText(this.#about, `${session.harness} · ${session.title ?? "New pane"}`);
    setText(this.#agent, isWorking ? "agent working" : "agent idle");
    this.#agent.dataset.state = isWorking ? "running" : "idle";
  }

  #reveal() {
    this.element.hidden = false;
    this.#show(this.#shown);
    this.#field.focus();
  }

  /** @param {string} question */
  #submit(question) {
    if (this.#thread.running) return announce("An answer is still running. Escape cancels it.");
    this.#field.value = "";
    this.#ask(question);
  }

  /** @param {string} question */
  #ask(question) {
    const count = this.#thread.exchanges.length;
    // To ask while looking at an earlier exchange is to follow up on that one.
    this.#since = Math.min(this.#since, this.#shown, count);
    this.#thread.ask(question, this.#model.value, this.#since);
    this.#show(count);
    this.#field.focus();
  }

  /** @param {number} by */
  #step(by) {
    const count = this.#thread.exchanges.length;
    const target = Math.min(this.#shown, count) + by;
    if (target >= 0 && target < count) this.#show(target);
  }

  /** @param {number} index */
  #show(index) {
    this.#shown = index;
    this.#body.scrollTop = 0;
    saved.set(`overlay:${this.#pane.id}`, { shown: this.#shown, since: this.#since });
    this.#draw();
  }

  /** @param {KeyboardEvent} event */
  #navigate(event) {
    const direction = { ArrowUp: -1, ArrowDown: 1, PageUp: -1, PageDown: 1 }[event.key];
    const isPage = event.key.startsWith("Page");
    if (!direction || event.target === this.#model) return;
    if (event.altKey) this.#step(direction);
    else if (isPage || !this.#field.value) this.#body.scrollBy(0, direction * (isPage ? this.#body.clientHeight - LINE_PX : LINE_PX));
    else return;
    event.preventDefault();
  }

  #lookAtFiles() {
    const question = this.#field.value.trim() || this.#exchange?.question;
    if (!question) return this.#field.focus();
    this.close();
    this.#pane.lookAtFiles(question, this.#model.value);
  }

  #sendToMain() {
    this.close();
    if (this.#exchange) this.#pane.sendToMain?.(this.#exchange);
  }

  /** The answer is read out once it is whole, and not word by word. */
  #announceEnd() {
    const last = this.#thread.exchanges.at(-1);
    if (last) announce(last.phase === "answered" ? last.answer : `${LABELS[last.phase]}. ${last.message}`);
  }

  #draw() {
    const [exchange, count, isBusy] = [this.#exchange, this.#thread.exchanges.length, Boolean(this.#thread.running)];
    const phase = exchange?.phase;
    const hadFocus = this.element.contains(document.activeElement);
    this.element.dataset.phase = phase ?? "";
    this.#body.setAttribute("aria-busy", String(isRunning(exchange)));
    setText(this.#question, exchange?.question ?? "");
    this.#markdown.text = exchange?.answer ?? "";
    setText(this.#message, phase === "failed" || phase === "retrying" ? (exchange?.message ?? "") : "");
    setText(this.#phase, phase ? LABELS[phase] : "");
    setText(this.#facts, exchange ? facts(exchange) : "");
    setText(this.#place, exchange && count > 1 ? `${this.#shown + 1}/${count}` : "");
    this.#field.placeholder = exchange ? "Ask a follow-up" : "Ask a side question";
    this.#hint.hidden = Boolean(exchange);
    this.#earlier.hidden = this.#later.hidden = count < (exchange ? 2 : 1);
    this.#earlier.disabled = this.#shown === 0;
    this.#later.disabled = this.#shown >= count - 1;
    this.#cancel.hidden = !isBusy;
    this.#retry.hidden = isBusy || !exchange;
    this.#retry.className = phase === "failed" ? "primary" : "";
    setText(this.#retry, phase === "answered" ? "Ask again" : "Retry");
    this.#copy.hidden = !exchange?.answer;
    this.#toMain.hidden = isBusy || !exchange?.answer || !this.#pane.sendToMain;
    if (hadFocus && document.activeElement?.matches("[hidden], :disabled")) this.#field.focus();
  }
}
