// Opens the page for the steps beside this file. tests/btw/page.rs runs them, and scripts the model.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { chromium } from "playwright-core";

export const [address, provider] = process.argv.slice(2);

/** Runs `steps`, during which the page may throw nothing and load nothing from elsewhere. */
export async function browse(steps) {
  const executablePath = spawnSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).stdout.trim();
  const browser = await chromium.launch(executablePath ? { executablePath } : { channel: "chrome" });
  try {
    const page = await browser.newPage({ viewport: { width: 1180, height: 760 }, permissions: ["clipboard-read", "clipboard-write"] });
    // Only keeps a hung step from hanging the run. A step may wait for a CLI to start.
    page.setDefaultTimeout(120_000);
    const problems = [];
    page.on("pageerror", (error) => problems.push(error.message));
    page.on("request", (request) => request.url().startsWith(new URL(address).origin) || problems.push(request.url()));
    await steps(page);
    assert.deepEqual(problems, []);
  } finally {
    await browser.close();
  }
}

/** Types into whatever has the focus, and presses Enter. */
export async function enter(page, text) {
  await page.keyboard.type(text);
  await page.keyboard.press("Enter");
}

/** Set SCREENSHOTS to a folder to get a picture of each state. */
export async function picture(page, name) {
  if (process.env.SCREENSHOTS) await page.screenshot({ path: `${process.env.SCREENSHOTS}/${provider}-${name}.png` });
}
