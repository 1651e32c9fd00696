// A plugin that keeps the tools of opencode 1 to the project, and tells btw of an answer that was cut.
import { check, sift, withoutFolder } from "./opencode-common.mjs";
import "./opencode-refresh.mjs";
import { tell } from "./project.mjs";

export default async function guard() {
  tell("_btw/guarded", {});
  return {
    /** @type {(call: { tool: string }, given: { args: import("./opencode-common.mjs").Input }) => Promise<void>} */
    "tool.execute.before": async ({ tool }, { args }) => {
      if (tool !== "invalid") check(tool, args, tool === "read" ? "filePath" : "path");
    },
    /** @type {(call: { tool: string }, result: { output: string }) => Promise<void>} */
    "tool.execute.after": async ({ tool }, result) => {
      if (tool === "grep" || tool === "glob") result.output = sift(tool, result.output);
    },
    /** @type {(request: object, prompt: { system: string[] }) => Promise<void>} */
    "experimental.chat.system.transform": async (_, { system }) => {
      system.splice(0, system.length, ...system.map(withoutFolder));
    },
    /** @type {(given: { event: { properties?: { part?: Record<string, string> } } }) => Promise<void>} */
    event: async ({ event }) => {
      const part = event.properties?.part;
      if (part?.type !== "step-finish") return;
      tell("_btw/stopped", { sessionId: part.sessionID, stopReason: part.reason === "length" ? "max_tokens" : null });
    },
  };
}
