import assert from "node:assert/strict";
import { browse, enter, picture, provider, server } from "./browser.mjs";

await browse(async (page, { chat, overlay, side, composer, press }) => {
  await page.goto(server.url);

  await chat.getByRole("heading", { name: "A terminal task." }).waitFor();
  await press("New pane");
  await page.getByLabel("Provider").selectOption(provider);
  await picture(page, "new-pane");
  await press("Create");
  await page.getByRole("dialog", { name: "Trust this folder?" }).waitFor();
  await picture(page, "trust");
  await press("Trust");
  await chat.getByRole("heading", { name: "New pane" }).waitFor();

  await enter(page, "Build it.");
  await chat.getByText("Needs you", { exact: true }).waitFor();
  await picture(page, "permission");
  await press("Allow");
  await chat.getByText("Still working").waitFor();

  await composer.focus();
  await enter(page, "/btw why sqlx?");
  await overlay.getByText("Answered").waitFor();
  await overlay.locator("pre .keyword").waitFor();
  assert.match(await overlay.innerText(), /Build it\.\s+agent working[^]+ s · 100 in, 5 out.* sent all/);
  await picture(page, "answered");
  await enter(page, "and then?");
  await overlay.getByText("2/2").waitFor();
  await overlay.getByText("Answered").waitFor();
  await press("Send to main", overlay);
  assert.match(await composer.inputValue(), /^I asked on the side: and then\?\n\n> Because/);
  await composer.fill("");

  await enter(page, "/btw");
  await page.keyboard.type("what do the notes say?");
  await press("Look at the files", overlay);
  await side.getByText("I read the notes.").waitFor();
  await enter(page, "and again?");
  await side.getByText("async").waitFor();
  await page.reload();
  await side.getByText("async").waitFor();
  await side.getByText("Idle").waitFor();
  await picture(page, "side");
  await side.getByLabel("Ask a follow-up").focus();
  await page.keyboard.press("Escape");
  await press("Close", page.getByRole("dialog", { name: "Close the side session?" }));
  await side.waitFor({ state: "hidden" });

  await page.keyboard.press("Escape");
  await chat.getByText("Working", { exact: true }).waitFor();
  await press("Stop");
  await chat.getByText("Stopped").waitFor();
});
