import assert from "node:assert/strict";
import { rmSync } from "node:fs";
import { browse, btw, enter, picture, secondTab, server } from "./browser.mjs";

await browse(async (page, { chat, composer, press, newPane }) => {
  const waiting = (text) => chat.getByRole("listitem").filter({ hasText: text });
  const said = (text) => chat.locator(".said", { hasText: text });
  const send = async (text) => {
    await composer.fill(text);
    await composer.press("Enter");
  };
  let isCutting = true;
  await page.routeWebSocket(/\/ws/, (socket) => {
    const upstream = socket.connectToServer();
    socket.onMessage((message) => {
      upstream.send(message);
      // The server gets it, and the page never hears so.
      if (isCutting && message.includes("cut-short")) socket.close();
      isCutting &&= !message.includes("cut-short");
    });
  });
  await page.goto(server.url);

  await press("New pane");
  await page.getByLabel("Folder").fill("/no/such/folder");
  await press("Create");
  await page.getByText("there is no folder /no/such/folder").waitFor();
  await press("Cancel");
  await newPane();

  await enter(page, "Choose.");
  await page.getByLabel("diesel").check();
  await picture(page, "question");
  await press("Answer");
  await chat.getByText("Answered: diesel").waitFor();
  await chat.getByText("Still working").waitFor();

  for (const text of ["endless-one", "taken-back", "endless-two", "held-over"]) await send(text);
  await press("Withdraw", waiting("taken-back"));
  await waiting("taken-back").waitFor({ state: "hidden" });
  assert.equal(await composer.inputValue(), "taken-back");
  await picture(page, "queue");
  await chat.getByRole("button", { name: "Stop" }).dblclick({ delay: 100 });
  await chat.getByText("So far").waitFor();
  assert.equal(await chat.getByText("Stopped", { exact: true }).count(), 1);

  await send("cut-short");
  await waiting("Queued").filter({ hasText: "cut-short" }).waitFor();
  await waiting("Sending").waitFor({ state: "hidden" });
  assert.deepEqual([isCutting, await waiting("cut-short").count(), await composer.inputValue()], [false, 1, ""]);

  await server.stop("SIGKILL");
  await page.getByText("Reconnecting").waitFor();
  await server.start();
  await chat.getByText("btw was killed during this turn.").waitFor();
  await press("Send now", waiting("held-over"));
  await said("held-over").waitFor();
  await waiting("Not sent").filter({ hasText: "endless-two" }).waitFor();

  await composer.fill("half a thought");
  await server.stop();
  rmSync(`${process.env.BTW_HOME}/secrets/key`);
  await server.start();
  await page.getByText("btw has a new key. Run btw page in a terminal").waitFor();
  assert.equal(await composer.inputValue(), "half a thought");
  await Promise.all([page.waitForEvent("load"), page.goto(btw("page").trim())]);
  await said("held-over").waitFor();
  assert.equal(await composer.inputValue(), "half a thought");

  const other = await secondTab(page);
  await other.composer.focus();
  await other.ask("/btw why?");
  await other.press("Delete");
  const confirmation = other.page.getByRole("dialog", { name: "Delete this pane?" });
  assert.match(await confirmation.innerText(), /Choose\.[^]+its side questions[^]+claude keeps its own log/);
  await other.press("Delete", confirmation);
  await other.chat.getByRole("heading", { name: "A terminal task." }).waitFor();
  assert.equal(btw("history", "--json").trim(), "[]");

  await chat.getByText("This pane has been deleted.").waitFor();
  await page.getByRole("list", { name: "Deleted" }).getByText("Choose.").waitFor();
  await composer.press("End");
  await enter(page, ", and more");
  assert.equal(await composer.inputValue(), "half a thought, and more");
});
