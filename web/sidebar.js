import { button, el } from "./dom.js";

/** The list of panes and terminal sessions. */
export class Sidebar {
  element = el("nav", { "aria-label": "Conversations" });
  #lists = el("div", { class: "lists" });
  #choose;
  #drawn = "";

  /**
   * @param {(session: Session) => void} choose
   * @param {() => unknown} create
   */
  constructor(choose, create) {
    this.#choose = choose;
    this.element.append(el("header", {}, el("b", { class: "mark" }, "btw"), button("New pane", create)), this.#lists);
  }

  /**
   * @param {Session[]} panes
   * @param {Session[]} terminals
   * @param {string | undefined} current
   */
  draw(panes, terminals, current) {
    const shown = [...panes, ...terminals].map(({ sessionId, title, status, live }) => [sessionId, title, status, live]);
    const drawn = JSON.stringify([shown, current]);
    if (drawn === this.#drawn) return;
    this.#drawn = drawn;
    const focused = document.activeElement?.id;
    this.#lists.replaceChildren(...this.#list("Panes", panes, current), ...this.#list("In terminals", terminals, current));
    if (focused?.startsWith("session-")) document.getElementById(focused)?.focus();
  }

  /** @param {string} heading @param {Session[]} sessions @param {string | undefined} current */
  #list(heading, sessions, current) {
    const items = sessions.map((session) => {
      const { sessionId, title, harness, cwd, status, live } = session;
      const state = live ? "live" : { running: "working", waiting: "needs you", idle: "" }[status ?? "idle"];
      const item = button("", () => this.#choose(session), { id: `session-${sessionId}`, "aria-current": String(sessionId === current) });
      const detail = el("small", {}, [harness, cwd?.split("/").at(-1)].filter(Boolean).join(" · "));
      if (state) detail.append(" ", el("span", { class: "badge", "data-state": status ?? "live" }, state));
      item.append(el("span", {}, title ?? "New pane"), detail);
      return el("li", {}, item);
    });
    return items.length > 0 ? [el("h2", {}, heading), el("ul", {}, ...items)] : [];
  }
}
