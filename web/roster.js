import { hasDraft } from "./drafts.js";
import { saved } from "./saved.js";

const LISTS = ["listpanes", "listsidesessions", "listsessions"];
const SESSIONS_AT_A_TIME = 30;

/** The conversations that can be chosen: the server's, and any other that is on show or has a draft. */
export class Roster {
  /** @type {Session[]} */
  panes = [];
  /** @type {Session[]} */
  sides = [];
  /** @type {Session[]} */
  terminals = [];
  /** @type {Session[]} */
  deleted = [];
  hasMore = false;
  #socket;
  #limit = SESSIONS_AT_A_TIME;
  /** Each one that this tab has shown, as it last stood. @type {Record<string, Session>} */
  #seen = saved.get("seen") ?? {};

  /** @param {import("./socket.js").Socket} socket */
  constructor(socket) {
    this.#socket = socket;
  }

  /** @param {string} id @returns {Session | undefined} */
  find(id) {
    return [...this.panes, ...this.sides, ...this.terminals].find(({ sessionId }) => sessionId === id) ?? this.#seen[id];
  }

  /** @param {Session[]} shown */
  remember(shown) {
    for (const session of shown) this.#seen[session.sessionId] = session;
    saved.set("seen", this.#seen);
  }

  extend() {
    this.#limit += SESSIONS_AT_A_TIME;
  }

  /** @param {Session[]} shown */
  async refresh(shown) {
    this.remember(shown);
    const kept = Object.values(this.#seen).filter((it) => shown.includes(it) || hasDraft(it.sessionId));
    /** @type {Session[][]} */
    const [panes, sides, terminals] = await Promise.all(LISTS.map((command) => this.#socket.call(command, { limit: this.#limit + 1 })));
    const newest = terminals.slice(0, this.#limit);
    const listed = new Set([...panes, ...sides, ...newest].map(({ sessionId }) => sessionId));
    // A terminal session can drop out of the newest and still be there.
    const { older = [], deleted = [] } = Object.groupBy(kept.filter(({ sessionId }) => !listed.has(sessionId)), (it) => (it.live === undefined ? "deleted" : "older"));
    [this.panes, this.sides, this.terminals, this.deleted] = [panes, sides, [...newest, ...older], deleted];
    this.hasMore = terminals.length > this.#limit;
  }

  /** Asks the server about one that need not be listed. @param {string} blockid @returns {Promise<Session>} */
  async lookUp(blockid) {
    return (await this.#socket.call("agentevents", { blockid, through_entry: 0 })).session;
  }
}
