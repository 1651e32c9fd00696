import { button, el } from "./dom.js";
import { showState } from "./state.js";

/** The list of panes, side sessions and terminal sessions. */
export class Sidebar {
  element = el("nav", { "aria-label": "Conversations" });
  #lists = el("div", { class: "lists" });
  #choose;
  #more;
  #drawn = "";

  /**
   * @param {(session: Session) => void} choose
   * @param {() => unknown} create
   * @param {() => unknown} listMore
   */
  constructor(choose, create, listMore) {
    this.#more = button("More sessions", listMore, { id: "session-more", class: "quiet" });
    this.#choose = choose;
    this.element.append(el("header", {}, el("b", { class: "mark" }, "btw"), button("New pane", create)), this.#lists);
  }

  /**
   * @param {Record<string, Session[]>} lists By heading.
   * @param {boolean} hasMore The last list goes on.
   * @param {(string | undefined)[]} current
   */
  draw(lists, hasMore, current) {
    this.#more.hidden = !hasMore;
    const shown = Object.values(lists).flat().map(({ sessionId, title, state, mayBeWaiting }) => [sessionId, title, state, mayBeWaiting]);
    const drawn = JSON.stringify([shown, current]);
    if (drawn === this.#drawn) return;
    this.#drawn = drawn;
    const focused = document.activeElement?.id;
    this.#lists.replaceChildren(...Object.entries(lists).flatMap(([heading, sessions]) => this.#list(heading, sessions, current)), this.#more);
    if (focused?.startsWith("session-")) document.getElementById(focused)?.focus();
  }

  /** @param {string} heading @param {Session[]} sessions @param {(string | undefined)[]} current */
  #list(heading, sessions, current) {
    const items = sessions.map((session) => {
      const { sessionId, title, harness, cwd } = session;
      const item = button("", () => this.#choose(session), { id: `session-${sessionId}`, "aria-current": String(current.includes(sessionId)) });
      item.append(el("span", { class: "title" }, title ?? "New pane"), el("small", {}, [harness, cwd?.split("/").at(-1)].filter(Boolean).join(" · ")));
      item.append(showState(el("span", { class: "badge" }), session));
      return el("li", {}, item);
    });
    return items.length > 0 ? [el("h2", {}, heading), el("ul", {}, ...items)] : [];
  }
}
