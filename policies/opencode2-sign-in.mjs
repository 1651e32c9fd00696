// opencode 2 keeps its sign-in in the database of its sessions, and a sealed one has an empty
// database in memory. So its statements on that one table run on the user's database instead. It
// then saves a refreshed token there itself, and no copy of a credential is ever made.
// Its list of models is read from there too, since the built-in one may lack the user's model.
import { Database, constants } from "bun:sqlite";
import { createHash } from "node:crypto";
import { existsSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";

/** @type {{ database: string, older: string, locks: string, refreshing: string }} */
const paths = JSON.parse(process.env.BTW_SIGN_IN ?? "");
const { query } = Database.prototype;

/** @type {(sql: string, method: "all" | "values", values?: unknown[]) => any[]} */
function run(sql, method, values = []) {
  const isRead = sql.startsWith("select");
  // With no log beside it, even a reader would make one, and be unable to remove it.
  const isStill = isRead && !existsSync(`${paths.database}-wal`);
  const access = isRead ? constants.SQLITE_OPEN_READONLY : constants.SQLITE_OPEN_READWRITE;
  const address = pathToFileURL(paths.database).href + (isStill ? "?immutable=1" : "");
  const database = new Database(address, access | constants.SQLITE_OPEN_URI);
  try {
    database.run("PRAGMA busy_timeout = 5000");
    return query.call(database, sql)[method](...values);
  } finally {
    database.close();
  }
}

/** @type {Set<string>} The locks that opencode holds while it refreshes a token. */
const held = new Set();

/**
 * btw does not end opencode while a file exists, since the old token is spent and the new one would
 * be lost. opencode reads a credential again once it has the lock.
 * @param {unknown} id
 */
function noteRefresh(id) {
  const lock = join(paths.locks, `${createHash("sha1").update(`credential-refresh:${id}`).digest("hex")}.lock`);
  if (held.has(lock) || !existsSync(lock)) return;
  held.add(lock);
  writeFileSync(paths.refreshing, "");
  const watch = setInterval(() => {
    if (existsSync(lock)) return;
    clearInterval(watch);
    held.delete(lock);
    if (held.size === 0) rmSync(paths.refreshing, { force: true });
  }, 20);
}

const exists = existsSync(paths.database);
const isCurrent = exists && run("select 1 from sqlite_master where name = 'session_v2'", "all").length > 0;
let isRedirected = false;

Database.prototype.query = function (/** @type {string} */ sql) {
  const own = query.call(this, sql);
  const table = isCurrent && sql.match(/^(?:select .* from|update) "(credential|kv)"/)?.[1];
  if (!table) return own;
  isRedirected ||= table === "credential";
  /** @type {(method: "all" | "values") => (...values: unknown[]) => any[]} */
  const redirected = (method) => (...values) => {
    const isCatalog = sql.startsWith("select") && String(values[0]).startsWith("models-dev:");
    if (table === "kv") return isCatalog ? run(sql, method, values) : own[method](...values);
    values.forEach(noteRefresh);
    return run(sql, method, values);
  };
  return { safeIntegers: own.safeIntegers.bind(own), all: redirected("all"), values: redirected("values") };
};

/** Why opencode would not have the user's sign-in, with all that comes with it. */
export function signInProblem() {
  if (!isCurrent) {
    const isPending = exists && (statSync(paths.older, { throwIfNoEntry: false })?.size ?? 0) > "{}".length;
    return isPending ? "it has not yet taken over the sign-in of opencode 1. Start it once" : undefined;
  }
  if (!isRedirected) return "it does not look for its sign-in where btw expects. Update btw";
  const [source] = run("select json_each.value from kv, json_each(kv.value) where kv.key = 'wellknown:sources'", "values");
  return source && `its sign-in to ${source[0]} brings configuration that can start MCP servers. Have another CLI answer, or sign out there`;
}
