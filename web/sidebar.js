import { arrange, button, el, setText } from "./dom.js";
import { hasDraft } from "./drafts.js";
import { showDeleted, showState } from "./state.js";

/** The list of panes, side sessions and terminal sessions. */
export class Sidebar {
  element = el("nav", { "aria-label": "Conversations" });
  #lists = el("div", { class: "lists" });
  #choose;
  #more;
  /** Kept from one drawing to the next, so that no click or focus is lost to it. @type {Map<string, HTMLElement>} */
  #parts = new Map();

  /**
   * @param {(session: Session) => void} choose
   * @param {() => unknown} create
   * @param {() => unknown} listMore
   */
  constructor(choose, create, listMore) {
    this.#more = button("More sessions", listMore, { class: "quiet" });
    this.#choose = choose;
    this.element.append(el("header", {}, el("b", { class: "mark" }, "btw"), button("New pane", create)), this.#lists);
  }

  /**
   * @param {Record<string, Session[]>} lists By heading.
   * @param {boolean} hasMore The last list goes on.
   * @param {string[]} shown
   */
  draw(lists, hasMore, shown) {
    this.#more.hidden = !hasMore;
    const old = this.#parts;
    this.#parts = new Map();
    /** @param {string} key @param {() => HTMLElement} make */
    const part = (key, make) => /** @type {HTMLElement} */ (this.#parts.set(key, old.get(key) ?? make()).get(key));
    const groups = Object.entries(lists).filter(([, sessions]) => sessions.length > 0);
    const parts = groups.flatMap(([heading, sessions]) => {
      const list = part(`list ${heading}`, () => el("ul", { "aria-label": heading }));
      arrange(list, sessions.map((it) => this.#fill(part(it.sessionId, () => el("li", {}, item())), it, shown.includes(it.sessionId), heading === "Deleted")));
      return [part(heading, () => el("h2", {}, heading)), list];
    });
    arrange(this.#lists, [...parts, this.#more]);
  }

  /** @param {HTMLElement} row @param {Session} session @param {boolean} isShown @param {boolean} isDeleted */
  #fill(row, session, isShown, isDeleted) {
    const [control, title, where, badge] = /** @type {NodeListOf<HTMLElement>} */ (row.querySelectorAll("*"));
    control.onclick = () => this.#choose(session);
    control.ariaCurrent = String(isShown);
    setText(title, session.title ?? "New pane");
    setText(where, [session.harness, session.cwd?.split("/").at(-1)].filter(Boolean).join(" · "));
    if (isDeleted) showDeleted(badge, hasDraft(session.sessionId) ? "unsent draft" : "deleted");
    else showState(badge, session);
    return row;
  }
}

function item() {
  return el("button", { type: "button" }, el("span", { class: "title" }), el("small"), el("span", { class: "badge" }));
}
