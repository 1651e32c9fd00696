// The messages of the pane WebSocket, as far as the page uses them. See docs/protocols.md.

interface Session {
  sessionId: string;
  title: string | null;
  harness: string;
  cwd: string | null;
  state?: "waiting" | "working" | "idle" | "failed" | "ended";
  mayBeWaiting?: boolean;
  updatedMs?: number;
  queued?: number;
  turnId?: string | null;
  /** `side` names the chat that a side session is beside. */
  tags?: { side?: string };
  model?: string | null;
  /** Only a terminal session has this. */
  live?: boolean;
}

interface ServerInfo {
  cwd: string | null;
  harnesses: { name: string; models: string[]; installed: boolean; problem?: string | null }[];
}

interface Started {
  provider: string;
  model: string | null;
  sentBytes: number;
  totalBytes: number;
  note?: string;
}

interface Cost {
  costUsd: number | null;
  tokens: { input: number; output: number; cacheCreation: number; cacheRead: number };
}

interface Failure {
  kind: string;
  reason?: string;
  message: string;
}

/** A side question as the server has it. */
interface Asked {
  requestId: string;
  question: string;
  answer: string;
  askedMs: number;
  error: Failure | null;
  running?: boolean;
  cited?: number[];
}

/** The exchange that a question follows up on, or asks again. */
interface Link {
  after?: string;
  again?: string;
}

interface Waiting {
  messageId: string;
  text: string;
  held: boolean;
}

interface Choice {
  question: string;
  options: { label: string; description: string }[];
  multiSelect: boolean;
}

interface Preview {
  kind?: string;
  command?: string;
  paths?: string[];
  edits?: { path: string; change: "write" | "edit" | "delete"; diff: string }[];
  questions?: Choice[];
  notes?: string[];
}

interface ToolCall {
  toolUseId: string;
  tool: string;
  input: unknown;
  preview?: Preview;
}

interface PermissionRequest extends ToolCall {
  requestId: string;
}

type AgentEvent =
  | ({ type: "started" } & Started)
  | ({ type: "cost" } & Cost)
  | ({ type: "error" } & Failure)
  | { type: "assistant_text" | "reasoning"; delta: string }
  | ({ type: "tool_use" } & ToolCall)
  | { type: "tool_result"; toolUseId: string; output: string; isError: boolean }
  | { type: "thinking" }
  | { type: "status"; message: string }
  | { type: "done"; response: string; cited?: number[] };

type ChatEvent =
  | AgentEvent
  | { type: "user_message"; text: string }
  | ({ type: "permission_request" } & PermissionRequest)
  | ({ type: "tool_blocked" } & ToolCall)
  | { type: "permission_decision"; requestId: string; allowed: boolean; answers?: Record<string, string> }
  | { type: "agent_turn" | "reply_start" | "fork_child" | "message_queued" | "message_held" | "message_withdrawn" | "closed" };

interface Recorded {
  seq: number;
  at: number;
  event: ChatEvent;
}
