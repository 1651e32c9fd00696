import { attempt } from "./controls.js";
import { button, copyButton, el } from "./dom.js";

/**
 * The entries that a text can cite.
 * @typedef {object} Sources
 * @property {(entry: number) => boolean} has
 * @property {(entry: number) => unknown} reveal
 */

/** The server's HTML for each block on show. @type {WeakMap<Element, string>} */
const blockHtml = new WeakMap();

/** Markdown that may still be growing. The server renders and sanitises it. */
export class Markdown {
  element = el("div", { class: "markdown" });
  #socket;
  #text = "";
  #shown = "";
  #isRendering = false;
  #sources;
  #catchUp = () => (this.text = this.#text);

  /**
   * @param {import("./socket.js").Socket} socket
   * @param {Sources} [sources]
   */
  constructor(socket, sources) {
    this.#sources = sources;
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
      if (old[at] && blockHtml.get(old[at]) === block.outerHTML) continue;
      blockHtml.set(block, block.outerHTML);
      for (const code of block.querySelectorAll("pre > code")) {
        code.before(copyButton("Copy code", () => code.textContent ?? ""));
      }
      if (old[at]) old[at].replaceWith(block);
      else this.element.append(block);
    }
    for (const extra of old.slice(blocks.length)) extra.remove();
    if (this.#sources) linkCitations(this.element, this.#sources);
  }
}

/** Makes a button of each number that the server has marked as cited, if it names an entry. @param {Element} root @param {Sources} sources */
export function linkCitations(root, sources) {
  for (const mark of root.querySelectorAll(".cite")) {
    const text = mark.textContent ?? "";
    const entry = Number(text.replace("#", ""));
    const isSource = sources.has(entry);
    if (isSource === Boolean(mark.firstElementChild)) continue;
    mark.replaceChildren(isSource ? button(text, () => attempt(() => sources.reveal(entry)), { class: "citation", title: "Show it in the conversation" }) : text);
  }
}
