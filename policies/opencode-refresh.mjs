// opencode ends as soon as its input does. While it refreshes its sign-in, that would lose the new
// token, and the old one is spent. So it is told of the end only when the new one is saved.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

const stored = () => readFileSync(join(process.env.XDG_DATA_HOME ?? "", "opencode/auth.json"), "utf8");

/** @param {Promise<Response>} reply */
async function saving(reply) {
  const before = stored();
  if (!(await reply).ok) return;
  // A cloud's token is not saved at all.
  for (let tries = 100; tries > 0 && [before, ""].includes(stored()); tries--) await sleep(20);
}

/** @type {Promise<unknown>} */
let saved = Promise.resolve();

globalThis.fetch = new Proxy(fetch, {
  apply(send, _, [address, options]) {
    const reply = send(address, options);
    if (/grant_type"?[=:]"?refresh_token/.test(options?.body)) saved = Promise.allSettled([saved, saving(reply)]);
    return reply;
  },
});

const emit = process.stdin.emit.bind(process.stdin);
process.stdin.emit = (event, ...args) => {
  if (event !== "end") return emit(event, ...args);
  saved.then(() => emit(event, ...args));
  return true;
};
