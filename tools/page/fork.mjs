import { browse, enter, picture } from "./browser.mjs";

await browse(async (page, { chat, overlay, composer, press, ask, begin }) => {
  await begin();
  await enter(page, "An endless task.");
  await chat.getByText("So far").waitFor();
  await ask("/btw list the steps");
  await press("Fork", overlay);
  await chat.getByRole("heading", { name: "Fork: list the steps" }).waitFor();
  for (const text of ["Hello.", "Step 1.", "now work in the same folder"]) await chat.getByText(text).waitFor();
  await chat.getByText("Idle", { exact: true }).waitFor();
  await picture(page, "fork");
  await composer.focus();
  await enter(page, "A held-over task.");
  await chat.getByText("The answer is 42.").nth(1).waitFor();

  // A citation that a fork takes over leads to the same entry.
  await ask("/btw cite the start");
  await press("Fork", overlay);
  await chat.getByRole("heading", { name: "Fork: cite the start" }).waitFor();
  await chat.getByRole("log").getByRole("button", { name: "#1", exact: true }).click();
  await chat.locator(".cited", { hasText: "Hello." }).waitFor();
});
