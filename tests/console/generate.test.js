import assert from "node:assert/strict";
import { downloadText, flow, press, see, settled, type } from "./support/flow.js";
import { MARKUP } from "./support/sites.js";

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

    const robots_txt = await downloadText(page);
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
    assert.equal(await downloadText(page), robots_txt);
    await press(page, "Remove Block: HomeMadeBot");
    await settled(page);
    assert.doesNotMatch(await downloadText(page), /HomeMadeBot/);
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
    await see(page.getByRole("alert"), "Disallow, one path a line, entry 2: # would start a comment");
    assert.equal(await page.getByRole("button", { name: "Download" }).count(), 0);
    await open("#/generate?delay=-1");
    await see(page.getByRole("alert"), /^Delay in seconds: /);
    await open("#/generate?delay=99999999999");
    await see(page.getByRole("alert"), /^Delay in seconds: .*31536000/);
    await open(`#/generate?${new URLSearchParams({ block: MARKUP })}`);
    await see(page.getByRole("alert"), /^Picked crawlers/);
    await see(page, `Block: ${MARKUP}`);
  },
  { expected: /status of 400/ },
);

flow("slowing a crawler down never gives it a shorter delay than the others", async ({ page, open }) => {
  await open("#/generate");
  await type(page, "Delay in seconds", "30");
  await pick(page, "bingbot", "Slow down");
  assert.match(await downloadText(page), /User-agent: bingbot\nCrawl-delay: 60\n/);
  await type(page, "Seconds between requests when slowed down", "5");
  assert.match(await downloadText(page), /User-agent: bingbot\nCrawl-delay: 30\n/);
  await see(page, "Slowed down means 30 s");
});

flow("Download gives the file for the choices, even before the listing shows it", async ({ page, open }) => {
  await open("#/generate");
  await see(page.getByRole("region", { name: "File" }), "User-agent");
  // The listing follows a pause in the typing, which now never ends.
  await page.clock.pauseAt(Date.now() + 60_000);
  await page.getByRole("checkbox", { name: "AI training" }).check();
  assert.match(await downloadText(page), /User-agent: GPTBot/);
  assert.doesNotMatch(await page.getByRole("region", { name: "File" }).innerText(), /GPTBot/);
});

flow("a search for Google shows Googlebot first", async ({ page, open }) => {
  await open("#/generate");
  await type(page, "Search crawlers", "Google");
  await see(page.getByRole("listitem").first(), /^Googlebot$/);
});
