// Keeps Gemini's tools to the project. Its own search sends any file, `.env` included.
import { readFileSync, realpathSync, statSync } from "node:fs";
import { relative, resolve } from "node:path";
import { pathToFileURL } from "node:url";

import { REFUSAL, readable, tell } from "./project.mjs";

/** @typedef {{ toolName: string[], argsPattern?: string, isDenial: boolean }} Rule */

/**
 * Whether the user's policies deny a call.
 * @param {Rule[][]} policies In each, the first rule that matches counts.
 * @param {string} tool
 * @param {Record<string, unknown>[]} spellings Arguments that all mean the same.
 */
function denies(policies, tool, spellings) {
  const texts = spellings.flatMap((args) => {
    const pairs = Object.keys(args).sort().map((key) => JSON.stringify({ [key]: args[key] }).slice(1, -1));
    // Gemini marks off each pair in this way, and older rules do not expect that.
    return [`{\0${pairs.join("\0,\0")}\0}`, `{${pairs.join(",")}}`];
  });
  const applies = (/** @type {Rule} */ { toolName, argsPattern }) =>
    toolName.some((name) => name === "*" || name === tool) && texts.some((it) => new RegExp(argsPattern ?? "").test(it));
  return policies.some((rules) => rules.find(applies)?.isDenial);
}

/**
 * Puts `around` in the place of a method, which it is given. Throws if there is no such method.
 * @type {(owner: any, name: string, around: (original: Function, args: any[], self: any) => unknown) => void}
 */
function wrap(owner, name, around) {
  const original = owner[name];
  if (typeof original !== "function") throw new Error(`btw cannot confine this Gemini CLI, which has no ${name}`);
  owner[name] = function (/** @type {unknown[]} */ ...args) {
    return around(original.bind(this), args, this);
  };
}

/** @param {import("./project.mjs").Bounds} bounds */
export async function confine({ root, rules }) {
  const entry = realpathSync(process.argv[1]);
  const library = readFileSync(entry, "utf8").match(/import\("(\.\/dist-\w+\.js)"\)/)?.[1];
  // This is a launcher, or else btw hears nothing and refuses.
  if (!library) return;
  const gemini = await import(new URL(library, pathToFileURL(entry)).href);

  let ignoring = new gemini.FileDiscoveryService(root, rules.fileFiltering);
  /** @type {(path: string) => boolean} */
  const isDenied = (path) => {
    if (statSync(path).isDirectory()) return ignoring.shouldIgnoreDirectory(path);
    const spellings = [path, relative(root, path)].map((file_path) => ({ file_path }));
    return ignoring.shouldIgnoreFile(path) || denies(rules.policies, "read_file", spellings);
  };
  /** @type {(match: { absolutePath: string } | null) => boolean} */
  const isShown = (match) => !!match && !!readable(match.absolutePath, isDenied);

  wrap(gemini.BaseDeclarativeTool.prototype, "build", (build, [given], tool) => {
    // The ignore files may have changed since the last call.
    ignoring = new gemini.FileDiscoveryService(root, rules.fileFiltering);
    const key = tool.name === "read_file" ? "file_path" : "dir_path";
    const args = { ...given, [key]: readable(resolve(root, given[key] ?? "."), isDenied) };
    if (!args[key] || denies(rules.policies, tool.name, [given, args])) throw new Error(REFUSAL);
    // It would reach `git grep` as an option.
    if (tool.name === "grep_search") args.pattern = args.pattern?.replace(/^-/, "[-]");
    return build(args);
  });
  // Listings ask this about each file.
  wrap(gemini.Config.prototype, "validatePathAccess", (validate, [path, kind]) =>
    readable(path, isDenied) ? validate(path, kind) : REFUSAL,
  );
  wrap(gemini.GrepTool.prototype, "createInvocation", (create, args) => {
    const search = create(...args);
    // Here a hidden match does not use up the limit. But without grep, no line is parsed.
    wrap(search, "parseGrepLine", (parse, line) => [parse(...line)].find(isShown) ?? null);
    wrap(search, "performGrepSearch", async (perform, options) => (await perform(...options)).filter(isShown));
    return search;
  });
  tell("_btw/guarded", {});
}
