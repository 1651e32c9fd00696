/** What was past the browser's quota. It lasts until a reload. @type {Map<string, unknown>} */
const overflow = new Map();

/** What this tab remembers across a reload. */
export const saved = {
  /** @param {string} key @returns {any} */
  get: (key) => overflow.get(key) ?? JSON.parse(sessionStorage.getItem(key) ?? "null"),
  /** @param {string} key @param {unknown} value */
  set(key, value) {
    overflow.delete(key);
    try {
      sessionStorage.setItem(key, JSON.stringify(value));
    } catch {
      sessionStorage.removeItem(key);
      overflow.set(key, value);
    }
  },
};
