// A plugin that keeps opencode's tools to the project, and tells btw of an answer that was cut.
/* global Bun */
import { existsSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join, relative, resolve } from "node:path";

import "./opencode-refresh.mjs";
import { REFUSAL, bounds, readable, tell } from "./project.mjs";

/** @typedef {{ tool: RegExp, path: RegExp, isDenial: boolean }} Rule */
/** @typedef {{ tool: string, args: { filePath?: string, path?: string, pattern?: string } }} Call */

/** @type {(pattern: string) => RegExp} */
function wildcard(pattern) {
  const literal = pattern.replace(/^(~|\$HOME)(?=\/|$)/, homedir()).replace(/[.+^${}()|[\]\\]/g, "\\$&");
  return new RegExp(`^${literal.replaceAll("*", ".*").replaceAll("?", ".")}$`, "s");
}

/**
 * The rules in one of the user's files, in their order.
 * @param {{ json?: string, yaml?: string }} source
 * @returns {Rule[]}
 */
function parse({ json, yaml }) {
  const config = (json ? JSON.parse(json) : Bun.YAML.parse(yaml)) ?? {};
  return [config, config.agent?.[bounds?.rules.agent] ?? {}].flatMap(({ tools, permission }) => {
    const switches = Object.entries(tools ?? {}).map(([tool, isOn]) => [tool, isOn ? "allow" : "deny"]);
    const own = Object.entries(typeof permission === "string" ? { "*": permission } : (permission ?? {}));
    return [...switches, ...own].flatMap(([tool, paths]) =>
      Object.entries(typeof paths === "string" ? { "*": paths } : paths).map(([path, action]) => ({
        tool: wildcard(tool),
        path: wildcard(path),
        // Nobody is there to ask about a file. To reading at all, the user has agreed.
        isDenial: action === "deny" || (action === "ask" && path !== "*"),
      })),
    );
  });
}

/** @type {Rule[][]} Each file is judged alone, so that a project cannot lift a denial of the user's. */
const layers = bounds?.rules.sources.map(parse) ?? [];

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

/** @type {(call: Call) => void} */
function check({ tool, args }) {
  const key = tool === "read" ? "filePath" : "path";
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
function sift(tool, output) {
  let isShown = false;
  const kept = output.split("\n").filter((line) => {
    if (line.startsWith("  Line ")) return isShown;
    isShown = line.startsWith("/") && !!readable(tool === "grep" ? line.slice(0, -1) : line, isDenied);
    return isShown;
  });
  const notice = output.match(/^\(Results .*/m) ?? [];
  return kept.length === 0 ? "No files found" : [...kept, ...notice].join("\n");
}

export default async function guard() {
  tell("_btw/guarded", {});
  return {
    /** @type {(call: { tool: string }, given: Pick<Call, "args">) => Promise<void>} */
    "tool.execute.before": async ({ tool }, { args }) => {
      if (tool !== "invalid") check({ tool, args });
    },
    /** @type {(call: Call, result: { output: string }) => Promise<void>} */
    "tool.execute.after": async ({ tool }, result) => {
      if (tool === "grep" || tool === "glob") result.output = sift(tool, result.output);
    },
    /** @type {(given: { event: { properties?: { part?: Record<string, string> } } }) => Promise<void>} */
    event: async ({ event }) => {
      const part = event.properties?.part;
      if (part?.type !== "step-finish") return;
      tell("_btw/stopped", { sessionId: part.sessionID, stopReason: part.reason === "length" ? "max_tokens" : null });
    },
  };
}
