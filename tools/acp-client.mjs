// Drives `btw acp` with the protocol's own TypeScript SDK, and prints what it saw as JSON.
import { spawn } from "node:child_process";
import { EventEmitter, once } from "node:events";
import { Readable, Writable } from "node:stream";
import { client, ndJsonStream, PROTOCOL_VERSION } from "@agentclientprotocol/sdk";

const btw = spawn(process.argv[2], ["acp"], { stdio: ["pipe", "pipe", "inherit"] });
const said = {};
const turnEnds = new EventEmitter();

await client({ name: "test" })
  .onNotification("session/update", ({ params: { sessionId, update } }) => {
    if (update.sessionUpdate === "agent_message_chunk") said[sessionId] = (said[sessionId] ?? "") + update.content.text;
  })
  .onNotification("_acpmux/event", (event) => event, ({ params }) => {
    if (params.kind === "turn_end") turnEnds.emit(params.sessionId);
  })
  .connectWith(ndJsonStream(Writable.toWeb(btw.stdin), Readable.toWeb(btw.stdout)), async (agent) => {
    await agent.request("initialize", { protocolVersion: PROTOCOL_VERSION, clientCapabilities: {} });
    const { sessionId } = await agent.request("session/new", { cwd: process.cwd(), mcpServers: [] });
    const { stopReason } = await agent.request("session/prompt", { sessionId, prompt: [{ type: "text", text: "Hello." }] });
    const side = await agent.request("_acpmux/btw", { sessionId, question: "Why?" });
    await once(turnEnds, side.sessionId);
    console.log(JSON.stringify({ stopReason, main: said[sessionId], side: said[side.sessionId], readOnly: side.readOnly }));
  });
btw.stdin.end();
