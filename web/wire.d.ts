// The messages of the pane WebSocket, as far as the page uses them. See docs/protocols.md.

interface Session {
  sessionId: string;
  title: string | null;
  harness: string;
  cwd: string | null;
  status?: "idle" | "running" | "waiting";
  queued?: number;
  model?: string | null;
  /** Only a terminal session has this. */
  live?: boolean;
}

interface ServerInfo {
  cwd: string | null;
  harnesses: { name: string; models: string[]; installed: boolean }[];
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

type AgentEvent =
  | ({ type: "started" } & Started)
  | ({ type: "cost" } & Cost)
  | ({ type: "error" } & Failure)
  | { type: "assistant_text" | "reasoning"; delta: string }
  | { type: "tool_use"; toolUseId: string; tool: string; input: unknown }
  | { type: "tool_result"; toolUseId: string; output: string; isError: boolean }
  | { type: "thinking" }
  | { type: "status"; message: string }
  | { type: "done"; response: string };

type ChatEvent =
  | AgentEvent
  | { type: "user_message"; text: string }
  | { type: "permission_request"; requestId: string; tool: string; input: unknown }
  | { type: "permission_decision"; requestId: string; allowed: boolean }
  | { type: "fork_child" | "closed" };

interface Recorded {
  seq: number;
  at: number;
  event: ChatEvent;
}
