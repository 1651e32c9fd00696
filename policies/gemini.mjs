// Node loads this ahead of a sealed Gemini CLI. Over ACP it runs no hook around a tool, and a hook
// on the model would start a process for each chunk of the answer.
import fs from "node:fs";
import { syncBuiltinESMExports } from "node:module";
import { basename, dirname, join } from "node:path";

import { bounds, tell } from "./project.mjs";

/** Tells btw why the model stopped. Every way of signing in has its replies parsed here. */
function reportStops() {
  const parse = JSON.parse;
  JSON.parse = (text, reviver) => {
    const value = parse(text, reviver);
    const reply = value?.response ?? value;
    const reason = reply?.candidates?.[0]?.finishReason ?? reply?.promptFeedback?.blockReason;
    if (typeof reason === "string") {
      const isFiltered = /SAFETY|RECITATION|BLOCK|PROHIBITED|SPII|ARMOR|LANGUAGE|OTHER/.test(reason);
      tell("_btw/stopped", { stopReason: reason === "MAX_TOKENS" ? "max_tokens" : isFiltered ? "refusal" : null });
    }
    return value;
  };
}

/** Gemini saves a token by renaming a new file, which would replace the link to the user's own. */
function saveTokensInPlace() {
  const link = join(process.env.GEMINI_CLI_HOME ?? "", ".gemini/oauth_creds.json");
  if (!fs.existsSync(link)) return;
  const real = fs.realpathSync(link);
  /** @type {(path: unknown) => unknown} */
  const moved = (path) => {
    if (path === link) return real;
    const isDraft = typeof path === "string" && path.startsWith(join(dirname(link), `.${basename(link)}`));
    return isDraft ? join(dirname(real), basename(path)) : path;
  };
  for (const name of ["writeFile", "chmod", "rename"]) {
    const original = fs.promises[name];
    fs.promises[name] = (/** @type {unknown[]} */ ...args) => original(...args.map(moved));
  }
  syncBuiltinESMExports();
}

/** Gemini names its private home ahead of the prompt. That is new each time, and would spoil the cache. */
function hideHome() {
  const { stringify } = JSON;
  if (!process.env.GEMINI_CLI_HOME) return;
  const home = stringify(join(process.env.GEMINI_CLI_HOME)).slice(1, -1);
  JSON.stringify = (/** @type {any} */ value, /** @type {any[]} */ ...rest) => {
    const text = stringify(value, ...rest);
    return Array.isArray((value?.request ?? value)?.contents) ? text.replaceAll(home, "~") : text;
  };
}

reportStops();
saveTokensInPlace();
if (bounds) await (await import("./gemini-tools.mjs")).confine(bounds);
else hideHome();
