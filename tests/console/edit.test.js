import assert from "node:assert/strict";
import { download, flow, MARKUP, press, SAVED_AS, see, settled, startSite, type, useBrowser } from "./harness.js";

useBrowser();

const FILE = `User-agent: *\nDisalow: /café\nDisallow: a${MARKUP}z\n`;

/** @param {import("playwright-core").Page} page @param {Buffer} buffer */
async function choose(page, buffer) {
  const [chooser] = await Promise.all([page.waitForEvent("filechooser"), press(page, "Open a file…")]);
  await chooser.setFiles({ name: "robots.txt", mimeType: "text/plain", buffer });
  await settled(page);
}

flow("findings follow the typing and lead to their lines", async ({ page, open }) => {
  await open("#/edit");
  await type(page, "robots.txt", FILE);
  await see(page, "Disalow is a misspelling");
  await see(page.getByRole("listitem"), "<img/src=x");
  assert.equal(await page.locator(".backdrop .warning").first().textContent(), "2");
  await page.getByRole("button", { name: "Line 3" }).first().click();
  await page.keyboard.press("Backspace");
  await press(page, "Line 2");
  await page.keyboard.type("Disallow: /cart");
  await see(page, "No findings.");
  assert.equal(await download(page), "User-agent: *\nDisallow: /cart\n\n");
});

flow("a file from disk reads the same, however it was saved", async ({ page, open }) => {
  for (const [name, save] of Object.entries(SAVED_AS)) {
    await open(`?${name}#/edit`);
    await choose(page, save(FILE));
    await see(page, "Disalow is a misspelling");
    assert.equal(await page.getByLabel("robots.txt").inputValue(), FILE, name);
  }
});

flow("a file that is too large is refused, and one that is not UTF-8 is flagged", async ({ page, open }) => {
  await open("#/edit");
  await choose(page, Buffer.alloc(2 * 1024 * 1024 + 1, "#"));
  await see(page.getByRole("alert"), "over the limit of 2 MiB");
  await choose(page, Buffer.from(FILE, "latin1"));
  await see(page, "Some bytes are not UTF-8");
});

flow("URLs are tried against the draft of a site's file", async ({ page, open }) => {
  const site = await startSite(FILE);
  await open("#/edit");
  await type(page, "Site", site.origin);
  await press(page, "Load from site");
  await see(page, "Disalow is a misspelling");
  await type(page, "Paths or URLs, one a line", `/café/menu\n\n${site.origin}/open\n${MARKUP}`);
  const rows = page.locator("section", { hasText: "Try URLs" }).getByRole("listitem");
  await see(rows.nth(0), "Line 2 decides");
  await see(rows.nth(1), "Allowed");
  await see(rows.nth(2), "must be absolute");
  await type(page, "robots.txt", "User-agent: *\nDisallow: /open");
  await see(rows.nth(1), "Denied");
  assert.equal(site.requests, 1);
});

flow("edits outlive a change of view, and are replaced only with consent", async ({ page, open }) => {
  await open("#/edit");
  await type(page, "robots.txt", "# mine");
  await page.getByRole("link", { name: "Generate" }).click();
  page.once("dialog", (dialog) => dialog.dismiss());
  await press(page, "Open in editor");
  await page.getByRole("link", { name: "Edit" }).click();
  assert.equal(await page.getByLabel("robots.txt").inputValue(), "# mine");
  await page.goBack();
  page.once("dialog", (dialog) => dialog.accept());
  await press(page, "Open in editor");
  assert.match(await page.getByLabel("robots.txt").inputValue(), /^User-agent: \*/);
});
