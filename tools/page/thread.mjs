import assert from "node:assert/strict";
import { assertInView, browse, btw, enter, server } from "./browser.mjs";

await browse(async (page, { chat, overlay, composer, press, phase, ask, choose, newPane }) => {
  const [field, model] = [overlay.getByLabel("Ask a side question"), overlay.getByLabel("Model")];
  const answer = overlay.locator(".markdown");
  const shows = async (text) => {
    await answer.getByText(text).waitFor();
    await phase("Answered");
  };
  const assertKept = async () => assert.deepEqual([await field.inputValue(), await model.inputValue()], ["half typed", "my-model"]);
  await page.goto(server.url);
  await chat.getByRole("heading", { name: "A terminal task." }).waitFor();

  await ask("list the steps");
  for (const number of [2, 3, 4]) {
    await enter(page, "go on");
    await shows(`Step ${number}.`);
  }
  await composer.focus();
  await ask("/btw go on with that one");
  for (let presses = 0; presses < 3; presses++) await press("Earlier question");
  await press("Ask again");
  await shows("Step 6.");

  btw("ask", "from the shell");
  await overlay.getByText("6/7").waitFor();
  btw("history", "clear");
  await page.reload();
  await overlay.getByText("Ask anything").waitFor();
  await ask("go on afresh");

  await field.fill("half typed");
  await model.fill("my-model");
  await press("Look at the files");
  await press("Cancel", page.getByRole("dialog", { name: "Trust this folder?" }));
  await assertKept();
  await page.keyboard.press("Escape");
  await overlay.waitFor({ state: "hidden" });
  await newPane();
  await enter(page, "/btw why?");
  await phase("Answered");
  await field.fill("in the pane");
  await press("Send to main");
  await press("Ask a side question");
  assert.equal(await field.inputValue(), "in the pane");
  await choose("A terminal task.");
  await chat.getByRole("heading", { name: "A terminal task." }).waitFor();
  await page.reload();
  await press("Ask a side question");
  await shows("Step 7.");
  await assertKept();

  await field.fill("");
  await ask("long and endless", "Answering");
  await answer.getByText("Row 80.").waitFor();
  await field.fill("too soon");
  await press("Ask", overlay);
  await assertInView(overlay.getByText("An answer is still running."));
  await server.stop();
  await phase("Failed");
  await assertInView(overlay.getByText("btw was shut down"));

  await page.getByText("Reconnecting").waitFor();
  await field.press("Enter");
  await overlay.getByText("btw cannot be reached").waitFor();
  await server.start();
  await page.getByText("Reconnecting").waitFor({ state: "hidden" });
  await press("Ask", overlay);
  await phase("Answered");

  await ask("endless again", "Answering");
  await server.stop("SIGKILL");
  await server.start();
  await overlay.getByText("btw stopped before the answer had ended.").waitFor();
});
