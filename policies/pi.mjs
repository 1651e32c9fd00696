// An extension that keeps pi's tools to the project.
import { existsSync, statSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";

import { REFUSAL, readable } from "./project.mjs";

/**
 * @typedef {object} Call
 * @property {string} toolName
 * @property {{ path?: string }} input
 * @property {{ text?: string }[]} content
 * @property {boolean} isError
 */

/** @type {(call: Call) => string | undefined} */
function target({ input }) {
  const path = input.path || ".";
  return readable(path.startsWith("file://") ? fileURLToPath(path) : path.replace(/^@/, ""));
}

/**
 * The lines of a search that are about files which may be read.
 * @param {Call} call
 * @param {string} searched
 */
function sift(call, searched) {
  const folder = statSync(searched).isDirectory() ? searched : dirname(searched);
  const [found, ...notices] = call.content.flatMap((part) => part.text?.split("\n\n") ?? []);
  const kept = found.split("\n").filter((line) => {
    // A name can itself hold what looks like a line number.
    const ends = call.toolName === "grep" ? [...line.matchAll(/[:-]\d+[:-]( |$)/g)] : [{ index: line.length }];
    const files = ends.map(({ index }) => resolve(folder, line.slice(0, index))).filter(existsSync);
    return files.length > 0 && files.every((file) => readable(file));
  });
  if (kept.length === 0) return "Nothing was found.";
  return [kept.join("\n"), ...notices.filter((it) => /^\[.*\]$/.test(it))].join("\n\n");
}

/** @param {{ on: (event: string, handler: (call: Call) => unknown) => void }} pi */
export default function guard(pi) {
  pi.on("tool_call", (call) => {
    const real = target(call);
    if (!real) return { block: true, reason: REFUSAL };
    // pi would tidy a plain path, and might then open another file than was checked.
    call.input.path = pathToFileURL(real).href;
    return undefined;
  });
  pi.on("tool_result", (call) => {
    if (call.toolName === "read" || call.isError) return undefined;
    let text = REFUSAL;
    try {
      const searched = target(call);
      if (searched) text = sift(call, searched);
    } catch {
      // After an error, pi would send the result as it was.
    }
    return { content: [{ type: "text", text }], details: {} };
  });
}
