import assert from "node:assert/strict";
import { assertInView, browse, enter, picture } from "./browser.mjs";

await browse(async (page, { chat, overlay, side, composer, press, ask, choose, clipboard, begin }) => {
  const followUp = side.getByLabel("Ask a follow-up");
  await begin();
  await enter(page, "/btw");
  await overlay.getByLabel("Model").fill("my-model");
  await overlay.getByLabel("Ask a side question").focus();
  await ask("list the steps");
  await overlay.getByLabel("Model").fill("");
  await overlay.getByLabel("Ask a side question").fill("what do the notes say?");
  await press("Look at the files");

  // Its agent has not started yet.
  await followUp.fill("endless, please");
  await followUp.press("Enter");
  await choose("A terminal task.");
  await chat.getByRole("heading", { name: "A terminal task." }).waitFor();
  await page.reload();
  await choose("what do the notes say?");
  await side.getByText("I read the notes.").waitFor();
  assert.match(await side.locator(".tool summary").first().innerText(), / '?notes\.txt/);

  await side.getByText("So far").waitFor();
  await press("Copy", side);
  assert.equal(await clipboard(), "So far");
  await followUp.press("Escape");
  await side.getByText("Stopped").waitFor();
  await page.evaluate(() => (navigator.clipboard.writeText = () => Promise.reject(new Error("denied"))));
  await side.getByRole("button", { name: /^Cop/ }).click();
  await side.getByText("The browser refused").waitFor();

  await followUp.fill("vandalise it");
  await followUp.press("Enter");
  await side.locator("summary", { hasText: /^Blocked: .*(vandalised|Gemini does not name)/ }).waitFor();
  await side.getByText("The main agent can run it, and so can you in a terminal.").waitFor();
  await side.getByText("Idle").waitFor();
  await picture(page, "blocked");
  await followUp.press("Escape");
  await press("Cancel", page.getByRole("dialog", { name: "Close the side session?" }));

  await composer.focus();
  await ask("/btw a long one");
  await press("Look at the files");
  await press("Cancel", page.getByRole("dialog", { name: "Replace the open side session?" }));
  for (const [width, height] of [[940, 800], [390, 700]]) {
    await page.setViewportSize({ width, height });
    await picture(page, `side-${width}`);
    assert.ok((await overlay.getByRole("region", { name: "Answer" }).boundingBox()).height > 150);
    for (const control of await overlay.getByRole("button").all()) await assertInView(control);
  }
  for (const control of await overlay.getByRole("button").all()) assert.ok((await control.boundingBox()).height >= 44);
  await press("Close", overlay);
  await picture(page, "side-phone");
  assert.ok((await side.getByRole("log").boundingBox()).height > 150);
  for (const control of await side.locator(":is(header, .actions, .composer)").getByRole("button").all()) await assertInView(control);

  await side.getByText("I read the notes.").first().waitFor();
  await press("Close the side session");
  await press("Close", page.getByRole("dialog", { name: "Close the side session?" }));
  await page.getByRole("navigation").getByText("what do the notes say?").waitFor({ state: "hidden" });
});
