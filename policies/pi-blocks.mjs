// An extension that keeps the blocks of a prompt apart, which pi takes only as one text.
// Anthropic's cache finds an earlier prompt only where a block ends.

/** A prompt of several blocks starts with their lengths. */
const HEADER = /^btw-blocks ([\d ]+)\n/;

/** @typedef {{ text?: string, cache_control?: object, cachePoint?: object }} Part */

/**
 * `part` as one part for each of `blocks`. Only the last keeps its mark.
 * @type {(part: Part, blocks: string[]) => Part[]}
 */
function split(part, blocks) {
  const unmarked = { ...part };
  delete unmarked.cache_control;
  return blocks.map((text, at) => ({ ...(at === blocks.length - 1 ? part : unmarked), text }));
}

/** @param {{ on: (event: string, handler: (event: any) => unknown) => void }} pi */
export default function keepBlocks(pi) {
  /** @type {string[]} */
  let blocks = [];
  pi.on("input", (/** @type {{ text: string }} */ event) => {
    const header = HEADER.exec(event.text);
    blocks = [];
    if (!header) return undefined;
    const text = event.text.slice(header[0].length);
    let end = 0;
    blocks = header[1].split(" ").map((length) => text.slice(end, (end += Number(length))));
    return { action: "transform", text };
  });
  pi.on("before_provider_request", ({ payload }) => {
    const whole = blocks.join("");
    for (const message of whole ? (payload.messages ?? []) : []) {
      /** @type {Part[]} */
      const parts = Array.isArray(message.content) ? message.content : [];
      // An API without marks caches any prefix.
      if (!parts.some((part) => part.cache_control ?? part.cachePoint)) continue;
      message.content = parts.flatMap((part) => (part.text === whole ? split(part, blocks) : [part]));
    }
    return payload;
  });
}
