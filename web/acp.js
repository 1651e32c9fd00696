import { Offline } from "./controls.js";
import { connect } from "./socket.js";

/**
 * Makes one ACP call, as the app. Side sessions and trust are offered nowhere else.
 * A refusal's `cause` is its reason, such as `trust.pending`.
 * @param {string} method
 * @param {object} params
 * @returns {Promise<any>}
 */
export function acp(method, params) {
  const socket = connect("/acp");
  const calls = [
    { id: 1, method: "initialize", params: { protocolVersion: 1 } },
    { id: 2, method, params },
  ];
  return new Promise((resolve, reject) => {
    socket.addEventListener("open", () => {
      for (const call of calls) socket.send(JSON.stringify({ jsonrpc: "2.0", ...call }));
    });
    socket.addEventListener("message", (message) => {
      const { id, method, result, error } = JSON.parse(message.data);
      if (id !== 2 || method) return;
      if (error) reject(new Error(error.message, { cause: error.data?.reason }));
      else resolve(result);
      socket.close();
    });
    socket.addEventListener("close", () => reject(new Offline()));
  });
}
