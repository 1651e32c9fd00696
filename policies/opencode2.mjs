// A plugin that keeps the tools of opencode 2 to the project, and its requests fit for a cache.
import { check, sift, withoutFolder } from "./opencode-common.mjs";
import { signInProblem } from "./opencode2-sign-in.mjs";
import { bounds } from "./project.mjs";

/** @typedef {{ type: string, text: string }} Part */
/** @typedef {{ system: Part[], messages: { role: string, content: Part[] }[], tools: Record<string, object> }} Request */

const TOOLS = bounds ? ["read", "grep", "glob"] : [];
/** opencode joins the blocks of a prompt, so btw sends them with this between. */
const SEAM = "\u001e\u001fbtw\u001f\u001e";
const GO_ON = "Your last response hit the output token limit";

/** @type {(part: Part) => Part[]} */
const unjoined = (part) => (part.type === "text" ? part.text.split(SEAM).map((text) => ({ ...part, text })) : [part]);

/** @param {Request} request */
function shape(request) {
  // Unasked, it would have the model go on, and pass the pieces off as one answer.
  if (request.messages.at(-1)?.content.at(-1)?.text?.startsWith(GO_ON)) throw new Error("btw: output limit");
  for (const name of Object.keys(request.tools)) if (!TOOLS.includes(name)) delete request.tools[name];
  request.system = request.system.map((part) => ({ ...part, text: withoutFolder(part.text) })).filter((it) => it.text);
  request.messages = request.messages.map((it) => (it.role === "user" ? { ...it, content: it.content.flatMap(unjoined) } : it));
}

export default {
  id: "btw",
  /** @param {any} opencode */
  async setup(opencode) {
    await opencode.session.hook("context", shape);
    await opencode.tool.transform((/** @type {any} */ tools) => {
      for (const name of TOOLS) {
        tools.update(name, (/** @type {any} */ tool) => {
          const { execute } = tool;
          tool.execute = async (/** @type {object} */ input, /** @type {object} */ context) => {
            const checked = { ...input };
            check(name, checked, "path");
            const result = await execute(checked, context);
            return name === "read" ? result : { output: [], content: sift(name, result.content) };
          };
        });
      }
    });
    // Its output does not reach btw, but the agent's description does.
    const description = signInProblem() ?? "guarded";
    await opencode.agent.transform((/** @type {any} */ agents) => agents.update("btw", (/** @type {object} */ it) => Object.assign(it, { description })));
  },
};
