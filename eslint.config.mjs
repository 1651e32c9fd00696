import { createRequire } from "node:module";

// The checkers are installed beside the pinned CLIs, so that the crate's root needs no package.json.
const require = createRequire(new URL("tools/", import.meta.url));
const globals = require("globals");

export default [
  { ignores: ["target/", ".fuzz/target/", "tools/zellij/"] },
  require("@eslint/js").configs.recommended,
  { files: ["web/*.js"], languageOptions: { globals: globals.browser } },
  { files: ["**/*.mjs"], languageOptions: { globals: globals.node } },
  // Parts of these run inside the browser.
  { files: ["tools/page/*.mjs"], languageOptions: { globals: globals.browser } },
];
