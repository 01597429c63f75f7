// The timeline, overrides and charts.

import assert from "node:assert/strict";
import { flow, MARKUP, press, SAVED_AS, see, settled, startSite, type, useBrowser } from "./harness.js";

useBrowser();

flow("the timeline marks a change and shows its diff", async ({ page, open, service }) => {
  const save = SAVED_AS["UTF-8 with CR"];
  const site = await startSite(save("User-agent: *\nDisallow: /old\n"));
  const refresh = () => service.call("/v1/robots/refresh", { url: site.origin });
  await open("#/timeline");
  await type(page, "Site", site.origin);
  await press(page, "Fetch now");
  await see(page, "The first version on record");
  site.status = 500;
  await refresh();
  Object.assign(site, { status: 200, body: save(`User-agent: *\n-- ${MARKUP}\nDisallow: /new\n`) });
  await refresh();

  await press(page, "Show");
  await see(page, "fetch 3");
  const rows = await page.locator("summary").all();
  const badges = await Promise.all(rows.map((row) => row.locator(".badge").allTextContents()));
  assert.deepEqual(badges, [["fetched", "changed"], ["unreachable"], ["fetched"]]);
  await rows[1].click();
  await see(page, "Next try after");
  await rows[0].click();
  await see(page, "Changes since fetch 1");
  await page.reload();
  await see(page.locator(".told"), "/new");
  assert.deepEqual(await page.locator("del").allTextContents(), ["Disallow: /old"]);
  assert.deepEqual(await page.locator(".line:has(ins)").allTextContents(), [`2-- ${MARKUP}`, "3Disallow: /new"]);
  await press(page, "Show the whole file");
  await see(page.getByRole("region", { name: "File" }), MARKUP);
});

flow(
  "the timeline of all sites has pages, and a link finds a record past the first",
  async ({ page, open, service }) => {
    const { origin } = await startSite("User-agent: *\nDisallow: /\n");
    for (let number = 0; number < 52; number++) {
      await service.call("/v1/check", { agent: "bot", urls: [origin.replace("shop", `shop${number}`)] });
    }
    await open("#/timeline?fetch=1");
    await see(page.locator("details[open]"), "//shop0.localhost");
    await open("#/timeline");
    await page.locator("details[open]").waitFor({ state: "detached" });
    await press(page, "Show more");
    await see(page, "//shop0.localhost");
    assert.equal(await page.locator("summary").count(), 52);
    assert.equal(await page.getByRole("button", { name: "Show more" }).count(), 0);
  },
);

flow(
  "an override is made as typed, listed, and ended with consent",
  async ({ page, open, service }) => {
    await open("#/overrides");
    await type(page, "Host", "https://shop.localhost/");
    await page.getByLabel("Action").selectOption("Slow down");
    await type(page, "Delay in seconds", "2.5");
    await type(page, "Crawler", "ExampleBot");
    await type(page, "Note", MARKUP);
    await page.getByLabel("Expires").fill("2099-01-01T09:00");
    await press(page, "Add override");
    await see(page.getByRole("alert"), /^host: /);
    await type(page, "Host", "Shop.localhost");
    await page.getByRole("button", { name: "Add override" }).dblclick();
    await see(page.getByRole("listitem"), MARKUP);
    const { items } = await service.call("/v1/overrides");
    const [{ host, subdomains, delay_ms, agent, expires_at }] = items;
    assert.deepEqual(
      [items.length, host, subdomains, delay_ms, agent, Date.parse(expires_at)],
      [1, "shop.localhost", false, 2500, "examplebot", Date.parse("2099-01-01T00:00Z")],
    );

    page.once("dialog", (dialog) => dialog.dismiss());
    await press(page, "End override 1");
    await settled(page);
    assert.equal((await service.call("/v1/overrides")).items.length, 1);
    page.once("dialog", (dialog) => dialog.accept());
    await press(page, "End override 1");
    await see(page, "No overrides.");
    await page.getByLabel("Also ended ones").check();
    await see(page.getByRole("listitem"), /^ended$/);
    await type(page, "Only this host", "other.localhost");
    await see(page, "No overrides were made for exactly this host.");
  },
  { expected: /status of 400/, context: { timezoneId: "Asia/Tokyo" } },
);

flow("the charts count verdicts and fetch outcomes", async ({ page, open, service }) => {
  await open("#/charts");
  await see(page, "None yet.");
  const [up, down] = [await startSite("User-agent: *\nDisallow: /no\n"), await startSite("", { status: 503 })];
  const urls = [`${up.origin}/no`, `${up.origin}/a`, `${up.origin}/b`, `${up.origin}/robots.txt`, down.origin];
  await service.call("/v1/check", { agent: "bot", urls });
  await press(page, "Refresh");
  await settled(page);
  const rows = async (name) => {
    const texts = await page.getByRole("table", { name }).getByRole("row").allInnerTexts();
    return texts.map((text) => text.replace(/\s+/g, " ")).sort();
  };
  assert.deepEqual(await rows("Verdicts"), [
    "allow 3 60.0%",
    "defer 1 20.0%",
    "deny 1 20.0%",
    "no matching rule 2 40.0%",
    "robots file 1 20.0%",
    "rule 1 20.0%",
    "unreachable 1 20.0%",
  ]);
  assert.deepEqual(await rows("Fetch outcomes"), ["error status 1 50.0%", "fetched 1 50.0%", "unreachable 1 50.0%"]);
  assert.equal(await page.locator(".stacked .allow").evaluate((bar) => bar.style.width), "60%");
});
