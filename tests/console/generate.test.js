import assert from "node:assert/strict";
import { download, flow, MARKUP, press, see, settled, type, useBrowser } from "./harness.js";

useBrowser();

/** @param {import("playwright-core").Page} page @param {string} token @param {string} treatment */
async function pick(page, token, treatment) {
  await type(page, "Search crawlers", token);
  await page.getByRole("combobox", { name: new RegExp(`^${token}$`, "i") }).selectOption(treatment);
}

flow(
  "the choices give a file that means them, and the link restores it",
  async ({ page, open, service }) => {
    await open("#/generate");
    await type(page, "Disallow, one path a line", " /cart \n\n/search");
    await type(page, "Allow, as exceptions", "/cart/help");
    await page.getByRole("checkbox", { name: "AI training" }).check();
    await pick(page, "CCBot", "Do not block");
    await pick(page, "bingbot", "Slow down");
    await pick(page, "Googlebot", "Allow everything");
    await pick(page, "HomeMadeBot", "Block");
    await page.getByRole("combobox", { name: "AI answers" }).selectOption("Refuse");
    await type(page, "Sitemaps", "https://shop.localhost/map.xml");
    await see(page.getByRole("region", { name: "File" }), "map.xml");

    const robots_txt = await download(page);
    const judge = async (agent, path, purpose) => {
      const urls = [`https://shop.localhost${path}`];
      const { results } = await service.call("/v1/evaluate", { robots_txt, agent, urls, purpose });
      return [results[0].verdict, results[0].crawl_delay_ms].join(" ").trim();
    };
    assert.equal(await judge("GPTBot", "/"), "deny");
    assert.equal(await judge("CCBot", "/cart/help"), "allow");
    assert.equal(await judge("CCBot", "/cart"), "deny");
    assert.equal(await judge("bingbot", "/search"), "deny 10000");
    assert.equal(await judge("Googlebot", "/cart"), "allow");
    assert.equal(await judge("HomeMadeBot", "/"), "deny");
    assert.equal(await judge("other", "/"), "allow");
    assert.equal(await judge("other", "/", "ai_use"), "deny");

    await press(page, "Copy");
    await see(page, "Copied.");
    assert.equal(await page.evaluate(() => navigator.clipboard.readText()), robots_txt);
    await page.reload();
    assert.equal(await download(page), robots_txt);
    await press(page, "Remove Block: HomeMadeBot");
    await settled(page);
    assert.doesNotMatch(await download(page), /HomeMadeBot/);
  },
  { context: { permissions: ["clipboard-read", "clipboard-write"] } },
);

flow("the directory is read page by page and by category", async ({ page, open }) => {
  await open("#/generate");
  await page.getByLabel("Category").selectOption("AI training");
  await page.getByRole("combobox", { name: "CCBot", exact: true }).waitFor();
  await page.getByRole("combobox", { name: "008", exact: true }).waitFor({ state: "detached" });
  await press(page, "Show more");
  await settled(page);
  const rows = await page.getByRole("listitem").locator(".hint").allTextContents();
  assert.ok(rows.length > 25 && rows.every((text) => text.endsWith("AI training")), rows.join());
});

flow(
  "a refused value is named and leaves no file to save, and markup stays text",
  async ({ page, open }) => {
    await open(`#/generate?${new URLSearchParams({ disallow: "/a\n/b#c" })}`);
    await see(page.getByRole("alert"), "Entry 2 of disallow: `#` would start a comment");
    assert.equal(await page.getByRole("button", { name: "Download" }).count(), 0);
    await open("#/generate?delay=-1");
    await see(page.getByRole("alert"), "A delay must be a number of seconds");
    await open(`#/generate?${new URLSearchParams({ block: MARKUP })}`);
    await see(page, `Block: ${MARKUP}`);
  },
  { expected: /status of 400/ },
);
