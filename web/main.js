import { Chat } from "./chat.js";
import { askForPane } from "./dialogs.js";
import { banner, button, el, saved } from "./dom.js";
import { Sidebar } from "./sidebar.js";
import { Offline, signIn, Socket } from "./socket.js";

const REFRESH_MS = 2000;
const BANNER_MS = 8000;

class App {
  #socket = new Socket();
  #sidebar = new Sidebar((session) => this.#choose(session), () => this.#create());
  /** @type {Element} */
  #main = el("main");
  /** @type {ServerInfo} */
  #info = { cwd: null, harnesses: [] };
  /** @type {{id: string, following: AbortController} | undefined} */
  #current;

  /** @param {Element} root */
  constructor(root) {
    root.append(this.#sidebar.element, this.#main);
    this.#socket.addEventListener("open", async () => {
      this.#info = await this.#socket.call("serverinfo");
      await this.#refresh();
    });
    root.addEventListener("sessionchange", () => this.#refresh());
    setInterval(() => !document.hidden && this.#refresh(), REFRESH_MS);
  }

  async #refresh() {
    /** @type {Session[][]} */
    const [panes, terminals] = await Promise.all(["listpanes", "listsessions"].map((command) => this.#socket.call(command)));
    const sessions = [...panes, ...terminals];
    const wanted = sessions.find(({ sessionId }) => sessionId === saved.get("current")) ?? sessions.at(0);
    if (wanted?.sessionId !== this.#current?.id || !this.#main.hasChildNodes()) this.#show(wanted);
    this.#sidebar.draw(panes, terminals, wanted?.sessionId);
  }

  /** @param {Pick<Session, "sessionId">} session */
  async #choose({ sessionId }) {
    saved.set("current", sessionId);
    await this.#refresh();
  }

  async #create() {
    const meta = await askForPane(this.#info);
    if (!meta) return;
    const reference = await this.#socket.call("createsubblock", { blockdef: { meta } });
    await this.#choose({ sessionId: reference.replace("block:", "") });
  }

  /** @param {Session | undefined} session */
  #show(session) {
    this.#current?.following.abort();
    this.#current = session && { id: session.sessionId, following: new AbortController() };
    saved.set("current", session?.sessionId ?? null);
    const models = this.#info.harnesses.find(({ name }) => name === session?.harness)?.models ?? [];
    const chat = session && this.#current && new Chat(this.#socket, session, models, this.#current.following.signal);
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
  setTimeout(() => banner(""), BANNER_MS);
});
// A new address that is pasted into this tab differs only in its ticket, which loads nothing.
addEventListener("hashchange", () => location.reload());

const root = /** @type {Element} */ (document.getElementById("app"));
if (await signIn()) new App(root);
else root.append(notice("This address has expired", "Run “btw page” in a terminal to get a new one."));
