// What the guards of opencode 1 and 2 share: the user's rules, and the checks of a tool's call.
/* global Bun */
import { existsSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join, relative, resolve } from "node:path";

import { REFUSAL, bounds, readable } from "./project.mjs";

/** @typedef {{ tool: RegExp, path: RegExp, isDenial: boolean }} Rule */
/** @typedef {{ filePath?: string, path?: string, pattern?: string }} Input */

/** @type {(pattern: string) => RegExp} */
function wildcard(pattern) {
  const literal = pattern.replace(/^(~|\$HOME)(?=\/|$)/, homedir()).replace(/[.+^${}()|[\]\\]/g, "\\$&");
  return new RegExp(`^${literal.replaceAll("*", ".*").replaceAll("?", ".")}$`, "s");
}

/** @type {(tool: string, path: string, action: string) => Rule} */
const rule = (tool, path, action) => ({
  tool: wildcard(tool),
  path: wildcard(path),
  // Nobody is there to ask about a file. To reading at all, the user has agreed.
  isDenial: action === "deny" || (action === "ask" && path !== "*"),
});

/**
 * The rules of a config or of an agent, in the notations of both versions.
 * @param {{ tools?: object, permission?: string | object, permissions?: Record<string, string>[] }} holder
 * @returns {Rule[]}
 */
function rulesOf({ tools, permission, permissions }) {
  const switches = Object.entries(tools ?? {}).map(([tool, isOn]) => [tool, isOn ? "allow" : "deny"]);
  const own = Object.entries(typeof permission === "string" ? { "*": permission } : (permission ?? {}));
  const older = [...switches, ...own].flatMap(([tool, paths]) =>
    Object.entries(typeof paths === "string" ? { "*": paths } : paths).map(([path, action]) => rule(tool, path, action)),
  );
  return [...older, ...(permissions ?? []).map((it) => rule(it.action, it.resource, it.effect))];
}

/**
 * The rules in one of the user's files, in their order, and then its policies, which no rule lifts.
 * @param {{ json?: string, yaml?: string }} source
 * @returns {Rule[][]}
 */
function parse({ json, yaml }) {
  const config = (json ? JSON.parse(json) : Bun.YAML.parse(yaml)) ?? {};
  const agent = bounds?.rules.agent;
  const policies = [...(config.experimental?.policies ?? []), ...(config.policies ?? [])].flatMap((it) => {
    const [tool, ...path] = it.resource.split(":");
    return it.action === "tool.use" ? [rule(tool, path.join(":") || "*", it.effect)] : [];
  });
  return [[config, config.agent?.[agent] ?? {}, config.agents?.[agent] ?? {}].flatMap(rulesOf), policies];
}

/** @type {Rule[][]} Each file is judged alone, so that a project cannot lift a denial of the user's. */
const layers = bounds?.rules.sources.flatMap(parse) ?? [];

/** @type {(tool: string, names: string[]) => boolean} */
const denies = (tool, names) =>
  layers.some((rules) => rules.findLast((it) => it.tool.test(tool) && names.some((name) => it.path.test(name)))?.isDenial);

/** @type {(path: string) => boolean} */
function isDenied(path) {
  const root = bounds?.root ?? "/";
  // opencode names a file from the root of its repository.
  let top = root;
  while (top !== "/" && !existsSync(join(top, ".git"))) top = dirname(top);
  return denies("read", [path, relative(root, path), relative(top, path)]);
}

/**
 * Throws if the call may not be made, and otherwise points it at the real path.
 * @param {string} tool
 * @param {Input} args
 * @param {"filePath" | "path"} key The argument that holds the path.
 */
export function check(tool, args, key) {
  const path = resolve(bounds?.root ?? "/", args[key] ?? ".");
  // A folder that no rule allows may hold files that one does.
  const isSearch = tool !== "read" && statSync(path, { throwIfNoEntry: false })?.isDirectory();
  const real = readable(path, isSearch ? undefined : isDenied);
  if (!real || (tool !== "read" && denies(tool, [args.pattern ?? ""]))) throw new Error(REFUSAL);
  args[key] = real;
}

/**
 * The part of a search's `output` that is about files which may be read.
 * @type {(tool: string, output: string) => string}
 */
export function sift(tool, output) {
  let isShown = false;
  const kept = output.split("\n").filter((line) => {
    if (line.startsWith("  Line ")) return isShown;
    isShown = line.startsWith("/") && !!readable(tool === "grep" ? line.slice(0, -1) : line, isDenied);
    return isShown;
  });
  const notice = output.match(/^\(Results .*/m) ?? [];
  return kept.length === 0 ? "No files found" : [...kept, ...notice].join("\n");
}

/**
 * A system prompt without its account of the working folder. That is a random one of btw's, and a
 * provider's cache would match nothing after it.
 * @type {(system: string) => string}
 */
export const withoutFolder = (system) => system.replace(/^.*\n<env>\n[^]*?\n<\/env>/m, "").trim();
