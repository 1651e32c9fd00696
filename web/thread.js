import { saved } from "./dom.js";
import { changes, fromHistory, isRunning } from "./exchange.js";

/** @typedef {import("./exchange.js").Exchange} Exchange */

/** The side questions about one chat. It fires `change`, and `end` when an answer ends. */
export class Thread extends EventTarget {
  /** @type {Exchange[]} */
  exchanges;
  #socket;
  #block;

  /**
   * @param {import("./socket.js").Socket} socket
   * @param {string} block
   */
  constructor(socket, block) {
    super();
    this.#socket = socket;
    this.#block = block;
    this.exchanges = saved.get(`thread:${block}`) ?? [];
    socket.addEventListener("open", () => this.#resume());
    if (this.running) {
      this.#listen(this.running);
      this.#resume();
    } else if (this.exchanges.length === 0) {
      this.#loadHistory();
    }
  }

  get running() {
    return this.exchanges.find(isRunning);
  }

  /** Has a CLI start, so that it is ready when the question is. @param {string} model */
  warm(model) {
    this.#socket.call("warmsidequestion", { block_id: this.#block, model });
  }

  /**
   * @param {string} question
   * @param {string} model
   * @param {number} since The first exchange to carry along.
   */
  async ask(question, model, since) {
    const carried = this.exchanges.slice(since).filter((it) => it.answer && (it.phase !== "failed" || it.isCut) && it.question !== question);
    const earlier = carried.map(({ question, answer }) => ({ question, answer }));
    /** @type {Exchange} */
    const exchange = { question, answer: "", phase: "waiting", askedMs: Date.now() };
    this.exchanges.push(exchange);
    this.dispatchEvent(new Event("change"));
    try {
      const reply = await this.#socket.call("asksidequestion", { block_id: this.#block, question, model, earlier, history: true });
      exchange.requestId = reply.request_id;
      this.#save();
      this.#listen(exchange);
    } catch (error) {
      this.#fail(exchange, /** @type {Error} */ (error).message);
    }
  }

  cancel() {
    const exchange = this.running;
    if (!exchange?.requestId) return;
    this.#socket.call("cancelsidequestion", { request_id: exchange.requestId }).catch(() => {
      this.#apply(exchange, { type: "error", kind: "cancelled", message: "cancelled" });
    });
  }

  /** @param {Exchange} exchange */
  #listen(exchange) {
    const stop = this.#socket.listen("btw_answer_chunk", this.#scope(exchange), (chunk) => {
      // Each connection is sent the answer from its start.
      if (chunk.event.type === "started") exchange.answer = "";
      this.#apply(exchange, chunk.event);
      if (chunk.done) stop();
    });
  }

  /** An answer that the server no longer knows would otherwise wait for ever. */
  async #resume() {
    const exchange = this.running;
    if (!exchange || !this.#socket.isOpen) return;
    const isAlive = await this.#socket.call("sidequestionrunning", { request_id: exchange.requestId ?? "" });
    const kept = await this.#socket.call("eventreadhistory", { event: "btw_answer_chunk", scope: this.#scope(exchange), maxitems: 1 });
    if (!isAlive && kept.length === 0) this.#fail(exchange, "The answer was lost while the page was disconnected.");
  }

  async #loadHistory() {
    const history = await this.#socket.call("sidehistory", { block_id: this.#block });
    if (this.exchanges.length === 0) this.exchanges = history.map(fromHistory);
  }

  /** @param {Exchange} exchange @param {string} message */
  #fail(exchange, message) {
    this.#apply(exchange, { type: "error", kind: "lost", message });
  }

  /** @param {Exchange} exchange @param {AgentEvent} event */
  #apply(exchange, event) {
    if (!isRunning(exchange)) return;
    Object.assign(exchange, changes(exchange, event));
    this.dispatchEvent(new Event("change"));
    if (isRunning(exchange)) return;
    this.dispatchEvent(new Event("end"));
    this.#save();
  }

  /** @param {Exchange} exchange */
  #scope(exchange) {
    return `block:${this.#block}:btw:${exchange.requestId}`;
  }

  #save() {
    saved.set(`thread:${this.#block}`, this.exchanges);
  }
}
