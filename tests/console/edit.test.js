import assert from "node:assert/strict";
import {
  acceptQuestion,
  card,
  control,
  download,
  downloadText,
  flow,
  goTo,
  openFile,
  press,
  see,
  type,
} from "./support/flow.js";
import { runCommand, SECRETS, WITH_KEYS } from "./support/service.js";
import { inWindows1252, MARKUP, SAVED_AS, startSite } from "./support/sites.js";

const FILE = `User-agent: *\nDisalow: /café\nDisallow: a${MARKUP}z\n`;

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
  assert.equal(await downloadText(page), "User-agent: *\nDisallow: /cart\n\n");
});

flow("a file from disk reads the same and keeps its bytes, however it was saved", async ({ page, open }) => {
  for (const [name, save] of Object.entries(SAVED_AS)) {
    await open(`?${name}#/edit`);
    await openFile(page, save(FILE));
    await see(page, "Disalow is a misspelling");
    assert.equal(await control(page, "robots.txt").inputValue(), FILE, name);
    assert.deepEqual(await download(page), { name: "robots.txt", bytes: save(FILE) }, name);
  }
});

flow("a file that is too large is refused", async ({ page, open }) => {
  await open("#/edit");
  await openFile(page, Buffer.alloc(2 * 1024 * 1024 + 1, "#"));
  await see(page.getByRole("alert"), "over the limit of 2 MiB");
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
  const question = page.waitForEvent("dialog");
  await press(page, "Open in editor");
  await (await question).dismiss();
  await page.getByRole("link", { name: "Edit" }).click();
  assert.equal(await control(page, "robots.txt").inputValue(), "# mine");
  await page.goBack();
  acceptQuestion(page);
  await press(page, "Open in editor");
  assert.match(await control(page, "robots.txt").inputValue(), /^User-agent: \*/);
});

flow("a Windows-1252 file gets the finding of the command line, and keeps its bytes", async ({ page, open }) => {
  const text = "User-agent: *\nDisallow: /café/\n";
  await open("#/edit");
  await openFile(page, inWindows1252(text));
  const finding = "the path is not UTF-8";
  assert.ok(runCommand(["lint", "-"], inWindows1252(text)).includes(finding));
  await see(page, finding);
  assert.equal(await control(page, "robots.txt").inputValue(), text);
  assert.deepEqual((await download(page)).bytes, inWindows1252(text));

  await type(page, "robots.txt", `${text}Disallow: /cart\n`);
  assert.deepEqual((await download(page)).bytes, inWindows1252(`${text}Disallow: /cart\n`));
  await type(page, "robots.txt", `${text}# 店\n`);
  await see(page.getByRole("alert"), "Windows-1252 has no 店");
  await press(page, "Convert to UTF-8");
  await see(page, "No findings.");
  assert.equal(await downloadText(page), `${text}# 店\n`);
});

flow("a URL without a scheme gets a verdict, and what is no URL is invalid", async ({ page, open }) => {
  await open("#/edit");
  await type(page, "robots.txt", "User-agent: *\nDisallow: /no");
  await type(page, "Paths or URLs, one a line", "shop.localhost/ok\nshop.localhost:8080/no\nno/slash");
  await see(page, "no/slash");
  assert.deepEqual(await card(page, "Try URLs").locator(".badge").allTextContents(), ["Allowed", "Denied", "Invalid"]);
});

flow("the count of findings includes those left out", async ({ page, open }) => {
  const typos = Array.from({ length: 70 }, (_, number) => `Disalow: /${number}/`);
  await open("#/edit");
  await type(page, "robots.txt", ["User-agent: *", ...typos].join("\n"));
  await see(page, /^70 findings$/);
});

flow(
  "a site's file tells its age and can be fetched again, and a missing one is explained",
  async ({ page, open }) => {
    const site = await startSite("# old\n");
    await open(`#/edit?url=${site.origin}`);
    await press(page, "Load from site");
    await see(page, "under a minute ago");
    site.body = "# new\n";
    await press(page, "Fetch again");
    await see(page, "Fetch 2");
    assert.equal(await control(page, "robots.txt").inputValue(), "# new\n");

    await type(page, "Site", (await startSite("", { status: 404 })).origin);
    await press(page, "Load from site");
    await see(page, "The site has no robots.txt (HTTP 404). Nothing was loaded.");
    await page.getByRole("link", { name: "Fetch 3" }).click();
    await see(page.locator("details[open]"), "HTTP 404");
  },
  { expected: /status of 429/ },
);

flow(
  "a reload, Forget key and closing the tab ask before they discard a draft",
  async ({ page, open }) => {
    await open("#/edit");
    await control(page, "robots.txt").click();
    await page.keyboard.insertText("# mine");
    await type(page, "Secret", SECRETS.crawler);
    await press(page, "Use key");
    await see(card(page, "Findings"), "No findings.");
    const ways = [
      () => page.evaluate(() => setTimeout(() => location.reload())),
      () => page.getByRole("button", { name: "Forget key" }).click({ noWaitAfter: true }),
      () => page.close({ runBeforeUnload: true }),
    ];
    for (const leave of ways) {
      const asked = page.waitForEvent("dialog").then((dialog) => dialog.dismiss().then(() => dialog.type()));
      await leave();
      assert.equal(await asked, "beforeunload");
      assert.equal(await control(page, "robots.txt").inputValue(), "# mine");
    }
  },
  { settings: WITH_KEYS, expected: /status of 401/ },
);

flow("undo works after a visit to another view", async ({ page, open }) => {
  await open("#/edit");
  await openFile(page, Buffer.from("# first\n"));
  await control(page, "robots.txt").pressSequentially("oops");
  await goTo(page, "Timeline");
  await goTo(page, "Edit");
  await control(page, "robots.txt").press("Control+z");
  assert.equal(await control(page, "robots.txt").inputValue(), "# first\n");
});
