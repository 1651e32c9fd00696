import { serverButton } from "./controls.js";
import { arrange, el } from "./dom.js";
import { Rows } from "./rows.js";
import { View } from "./view.js";

/** A terminal session has no events of its own, so the server looks at its log this often. */
const POLL_MS = 2000;

/** @typedef {{session: Session, events: (Recorded & {entry: number})[], branch?: number[]}} Page */

/** A terminal session's log. An entry that is on show stays as it is, and with it the reader's place. */
export class Log extends View {
  #socket;
  #content;
  /** The entries that have been loaded, by number. @type {Map<number, {rows: Rows, events: string[]}>} */
  #entries = new Map();
  /** The buttons that stand for entries that have not been loaded, by the last of them. @type {Map<number, HTMLElement>} */
  #gaps = new Map();
  /** @type {number | undefined} */
  #loadedMs;
  #isSyncing = false;
  /** @type {number[]} */
  #branch = [];

  /**
   * @param {import("./socket.js").Socket} socket
   * @param {Session} session
   * @param {AbortSignal} signal Ends the following.
   */
  constructor(socket, session, signal) {
    const content = el("div", { class: "rows" });
    super(socket, session, content);
    this.#socket = socket;
    this.#content = content;
    const timer = setInterval(() => !document.hidden && this.#sync(), POLL_MS);
    signal.addEventListener("abort", () => clearInterval(timer));
    this.loaded = this.#sync();
  }

  /** @param {number} entry */
  has(entry) {
    return this.#branch.includes(entry);
  }

  /** @param {number} entry */
  async reveal(entry) {
    if (!this.#entries.has(entry)) await this.#load(entry);
    const row = this.#entries.get(entry)?.rows.element;
    this.point(row?.isConnected ? row : undefined);
  }

  async #sync() {
    if (this.#isSyncing) return;
    this.#isSyncing = true;
    /** @type {Page | undefined} */
    const page = await this.fetch({ unless_updated_ms: this.#loadedMs }).finally(() => (this.#isSyncing = false));
    if (!page) return;
    [this.session, this.#loadedMs] = [page.session, page.session.updatedMs];
    this.#take(page);
    this.dispatchEvent(new Event("change"));
  }

  /** Loads the entries up to this one, and keeps what follows them where it is on the screen. @param {number} last */
  async #load(last) {
    const page = await this.fetch({ through_entry: last });
    const anchor = this.#gaps.get(last)?.nextElementSibling;
    const top = () => anchor?.getBoundingClientRect().top ?? 0;
    const before = top();
    if (page) this.#take(page);
    this.element.scrollBy(0, top() - before);
  }

  /** @param {Page} page */
  #take({ events, branch }) {
    if (!branch) return;
    this.#branch = branch;
    for (const [number, own] of Map.groupBy(events, ({ entry }) => entry)) this.#put(number, own);
    const wanted = branch.flatMap((number, at) => {
      const isLastOfGap = at === branch.length - 1 || this.#entries.has(branch[at + 1]);
      return this.#entries.get(number)?.rows.element ?? (isLastOfGap ? this.#gap(number) : []);
    });
    arrange(this.#content, wanted);
  }

  /** A call gains its result in place. Only an entry whose text has changed is drawn afresh. @param {number} number @param {Recorded[]} own */
  #put(number, own) {
    const [events, known] = [own.map(({ event }) => JSON.stringify(event)), this.#entries.get(number)];
    const kept = known?.events.every((event, at) => event === events[at]) ? known : undefined;
    const rows = kept?.rows ?? new Rows(this.#socket, this.session);
    for (const recorded of own.slice(kept?.events.length)) rows.add(recorded);
    if (!kept && known?.rows.element.querySelector("details[open]")) rows.element.querySelector("details")?.toggleAttribute("open", true);
    this.#entries.set(number, { rows, events });
  }

  /** @param {number} last */
  #gap(last) {
    const gap = this.#gaps.get(last) ?? serverButton("Show earlier", () => this.#load(last));
    this.#gaps.set(last, gap);
    return gap;
  }
}
