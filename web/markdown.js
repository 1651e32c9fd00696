import { button, copyButton, el } from "./dom.js";

const CITATION = /(?<=\[[#\d, ]*)(#\d+)/;

/** The server's HTML for each block on show. @type {WeakMap<Element, string>} */
const sources = new WeakMap();

/** Markdown that may still be growing. The server renders and sanitises it. */
export class Markdown {
  element = el("div", { class: "markdown" });
  #socket;
  #text = "";
  #shown = "";
  #isRendering = false;
  /** @type {{cited: number[], open: (entry: number) => unknown} | undefined} */
  #citations;
  #catchUp = () => (this.text = this.#text);

  /** @param {import("./socket.js").Socket} socket */
  constructor(socket) {
    this.#socket = socket;
  }

  get text() {
    return this.#text;
  }

  set text(text) {
    // Another text altogether must not wait for the server to take the old one's place.
    if (!text.startsWith(this.#text)) this.#showPlain("");
    this.#text = text;
    if (!this.#isRendering) this.#render();
  }

  /**
   * Makes a button of each `[#12]` whose number is among `cited`, now and in text that is yet to be drawn.
   * @param {number[]} cited
   * @param {(entry: number) => unknown} open
   */
  cite(cited, open) {
    this.#citations = { cited, open };
    const walker = document.createTreeWalker(this.element, NodeFilter.SHOW_TEXT);
    /** @type {Text[]} */
    const texts = [];
    while (cited.length > 0 && walker.nextNode()) texts.push(/** @type {Text} */ (walker.currentNode));
    for (const text of texts.filter((it) => !it.parentElement?.closest("button, code, a"))) {
      const parts = text.data.split(CITATION).map((part, at) => {
        const entry = Number(part.slice(1));
        return at % 2 === 1 && cited.includes(entry) ? button(part, () => open(entry), { class: "citation", title: "Show it in the conversation" }) : part;
      });
      if (parts.some((part) => typeof part !== "string")) text.replaceWith(...parts);
    }
  }

  /** One request at a time, so that fast text is drawn in fewer steps. */
  async #render() {
    this.#isRendering = true;
    while (this.#shown !== this.#text) {
      const text = this.#text;
      const html = await this.#socket.call("rendermarkdown", { text }).catch(() => null);
      if (html === null) {
        this.#socket.addEventListener("open", this.#catchUp, { once: true });
        this.#showPlain(this.#text);
        break;
      }
      if (!this.#text.startsWith(text)) continue;
      this.#show(html);
      this.#shown = text;
    }
    this.#isRendering = false;
  }

  /** @param {string} text */
  #showPlain(text) {
    this.element.replaceChildren(...(text ? [el("p", { class: "unrendered" }, text)] : []));
    this.#shown = "";
  }

  /** Replaces only the blocks that changed, which keeps the reader's place and selection. @param {string} html */
  #show(html) {
    const template = el("template");
    template.innerHTML = html;
    const blocks = [...template.content.children];
    const old = [...this.element.children];
    for (const [at, block] of blocks.entries()) {
      if (old[at] && sources.get(old[at]) === block.outerHTML) continue;
      sources.set(block, block.outerHTML);
      for (const code of block.querySelectorAll("pre > code")) {
        code.before(copyButton("Copy code", () => code.textContent ?? ""));
      }
      if (old[at]) old[at].replaceWith(block);
      else this.element.append(block);
    }
    for (const extra of old.slice(blocks.length)) extra.remove();
    if (this.#citations) this.cite(this.#citations.cited, this.#citations.open);
  }
}
