import { browse, server } from "./browser.mjs";

await browse(async (page, { press }) => {
  await page.goto(server.url);
  await press("New pane");
  await page.getByRole("dialog", { name: "No agent CLI is installed" }).locator("p", { hasText: "in a terminal" }).locator("code", { hasText: "npm install -g @openai/codex" }).waitFor();
});
