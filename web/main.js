import { Chat } from "./chat.js";
import { askForPane } from "./dialogs.js";
import { banner, button, el, saved } from "./dom.js";
import { Sidebar } from "./sidebar.js";
import { Offline, signIn, Socket } from "./socket.js";

const REFRESH_MS = 2000;
const LISTS = ["listpanes", "listsidesessions", "listsessions"];
const BANNER_MS = 8000;
const SESSIONS_AT_A_TIME = 30;

class App {
  #socket = new Socket();
  #sidebar = new Sidebar((session) => this.#choose(session), () => this.#create(), () => this.#listMore());
  #listed = SESSIONS_AT_A_TIME;
  /** @type {Element} */
  #main = el("main");
  /** @type {ServerInfo} */
  #info = { cwd: null, harnesses: [] };
  /** @type {{id: string, chat: Chat, following: AbortController} | undefined} */
  #current;

  /** @param {Element} root */
  constructor(root) {
    root.append(this.#sidebar.element, this.#main);
    this.#socket.addEventListener("open", async () => {
      this.#info = await this.#socket.call("serverinfo");
      await this.#refresh();
    });
    root.addEventListener("sessionchange", () => this.#refresh());
    root.addEventListener("choose", (event) => this.#choose({ sessionId: /** @type {CustomEvent} */ (event).detail }));
    root.addEventListener("leave", () => {
      this.#current?.following.abort();
      this.#current = undefined;
      this.#main.replaceChildren();
      this.#refresh();
    });
    setInterval(() => !document.hidden && this.#refresh(), REFRESH_MS);
  }

  async #refresh() {
    /** @type {Session[][]} */
    const [panes, sides, terminals] = await Promise.all(LISTS.map((command) => this.#socket.call(command, { limit: this.#listed + 1 })));
    const sessions = [...panes, ...terminals];
    // A terminal session that was chosen need not be among the newest.
    if (saved.get("current") !== this.#current?.id) sessions.push(...(await this.#lookUp(saved.get("current"), sessions)));
    // Only the user leaves a chat, or what they are typing would go to another agent.
    const wanted = sessions.find(({ sessionId }) => sessionId === saved.get("current")) ?? (this.#current ? undefined : sessions.at(0));
    if (wanted ? wanted.sessionId !== this.#current?.id : !this.#main.hasChildNodes()) this.#show(wanted);
    const lists = { Panes: panes, "Side sessions": sides, "In terminals": terminals.slice(0, this.#listed) };
    this.#sidebar.draw(lists, terminals.length > this.#listed, [this.#current?.id, this.#current?.chat.showSide(sides)]);
  }

  /** @param {string | null} blockid @param {Session[]} listed @returns {Promise<Session[]>} */
  async #lookUp(blockid, listed) {
    if (!blockid || listed.some(({ sessionId }) => sessionId === blockid)) return [];
    return this.#socket.call("agentevents", { blockid }).then(({ session }) => [session], () => []);
  }

  #listMore() {
    this.#listed += SESSIONS_AT_A_TIME;
    return this.#refresh();
  }

  /** @param {Pick<Session, "sessionId" | "tags">} session */
  async #choose({ sessionId, tags }) {
    saved.set("current", tags?.side ?? sessionId);
    if (tags?.side) saved.set("side", sessionId);
    await this.#refresh();
  }

  async #create() {
    const meta = await askForPane(this.#socket);
    if (!meta) return;
    const reference = await this.#socket.call("createsubblock", { blockdef: { meta } });
    await this.#choose({ sessionId: reference.replace("block:", "") });
  }

  /** @param {Session | undefined} session */
  #show(session) {
    this.#current?.following.abort();
    saved.set("current", session?.sessionId ?? null);
    const models = this.#info.harnesses.find(({ name }) => name === session?.harness)?.models ?? [];
    const following = new AbortController();
    this.#current = session && { id: session.sessionId, chat: new Chat(this.#socket, session, models, following.signal), following };
    const chat = this.#current?.chat;
    const start = button("Start an agent", () => this.#create(), { class: "primary" });
    const main = chat?.element ?? notice("Ask without interrupting", "Start an agent here or in a terminal. Then type /btw and a question while it works.", start);
    this.#main.replaceWith(main);
    this.#main = main;
    chat?.enter();
  }
}

/** @param {string} title @param {string} text @param {...Node} more */
function notice(title, text, ...more) {
  return el("main", { class: "notice" }, el("h1", {}, title), el("p", {}, text), ...more);
}

addEventListener("unhandledrejection", (event) => {
  event.preventDefault();
  // The socket reports its own state.
  if (event.reason instanceof Offline) return;
  banner(event.reason.message);
  setTimeout(() => document.getElementById("banner")?.textContent === event.reason.message && banner(""), BANNER_MS);
});
// A new address that is pasted into this tab differs only in its ticket, which loads nothing.
addEventListener("hashchange", () => location.reload());

const root = /** @type {Element} */ (document.getElementById("app"));
if (await signIn()) new App(root);
else root.append(notice("This address has expired", "Run “btw page” in a terminal to get a new one."));
