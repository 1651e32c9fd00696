import assert from "node:assert/strict";
import { mkdirSync, rmSync } from "node:fs";
import { browse, enter, picture, server } from "./browser.mjs";

await browse(async (page, { chat, overlay, side, composer, press, ask, newPane, lookAtFiles }) => {
  const folder = `${process.env.HOME}/short-lived`;
  mkdirSync(folder);
  await page.goto(new URL(server.url).origin);
  await page.getByRole("heading", { name: "This tab is not signed in" }).waitFor();
  await page.locator("code", { hasText: "btw page" }).waitFor();
  await page.goto("about:blank");
  await page.goto(server.url);
  await newPane(folder);

  await enter(page, "Throttle.");
  await chat.getByText("The answer is 42.").waitFor();
  assert.match(await chat.getByText("retrying").innerText(), /^retrying: HTTP 429.* \(3 times\)$/);

  await ask("/btw am I signed out?", "Failed");
  assert.match(await overlay.locator(".message").innerText(), /Run claude auth login in a terminal/);
  assert.equal(await overlay.locator(".message code").innerText(), "claude auth login");
  await picture(page, "advice");
  await press("New thread");

  await lookAtFiles("why, again?");
  await side.getByText("Idle").waitFor();
  await enter(page, "this is rejected");
  await side.getByText("Press “Retry” in a moment.").waitFor();
  await side.getByRole("button", { name: "Retry" }).waitFor();
  await press("Send to main", side);
  assert.match(await composer.inputValue(), /^I asked on the side: why, again\?\n\n> Because/);

  await server.stop();
  await page.getByText("Reconnecting").waitFor();
  rmSync(folder, { recursive: true });
  await server.start();
  await composer.fill("Hello.");
  await press("Send", chat);
  await chat.getByText(`The folder ${folder} is gone. Restore it, or start an agent in another with “New pane”.`).waitFor();
});
