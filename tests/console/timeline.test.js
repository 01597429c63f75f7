import assert from "node:assert/strict";
import { control, flow, isInSight, press, see, settled, type } from "./support/flow.js";
import { holdBack, MARKUP, SAVED_AS, startSite } from "./support/sites.js";

flow("the timeline marks a change and shows its diff", async ({ page, open, service }) => {
  const save = SAVED_AS["UTF-8 with CR"];
  const site = await startSite(save("User-agent: *\nDisallow: /old\n"));
  await open("#/timeline");
  await type(page, "Site", site.origin);
  await press(page, "Fetch now");
  await see(page, "The oldest version on record");
  site.status = 500;
  await service.refresh(site);
  Object.assign(site, { status: 200, body: save(`User-agent: *\n-- ${MARKUP}\nDisallow: /new\n`) });
  await service.refresh(site);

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
  await see(page.locator(".crawler-changes"), "/new");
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
  "a fetch that found the same file says that nothing changed",
  async ({ page, open, service }) => {
    const site = await startSite("User-agent: *\nDisallow: /old\n");
    await service.refresh(site);
    site.body = "User-agent: *\nDisallow: /new\n";
    await open(`#/timeline?url=${site.origin}`);
    await press(page, "Fetch now");
    await see(page, "Changes since fetch 1");
    await press(page, "Fetch now");
    await see(page.locator("details[open]"), "Nothing changed");
    assert.equal(await page.locator("details[open] ins").count(), 0);
    assert.equal(await page.locator(".badge.change").count(), 1);
  },
  { expected: /status of 429/ },
);

flow("who lost what is told in full", async ({ page, open, service }) => {
  const site = await startSite("User-agent: OwlBot\nDisallow:\n");
  await service.refresh(site);
  const blocked = Array.from({ length: 31 }, (_, number) => `User-agent: Zbot${100 + number}\n`).join("");
  site.body = `User-agent: OwlBot\nDisallow: /\nAllow: /$\n\n${blocked}Disallow: /\n`;
  await service.refresh(site);
  await open("#/timeline?fetch=2");
  await page.getByText("OwlBot lost the paths below /").click();
  const rules = page.getByRole("region", { name: "Changed rules" });
  await rules.waitFor();
  assert.deepEqual((await rules.locator("ins").allTextContents()).sort(), ["Allow: /$", "Disallow: /"]);
  await press(page, "Show 12 more crawlers");
  await see(page, "Zbot130 lost /");
});

flow(
  "a host without scheme and port gives its fetches, tdmrep.json too",
  async ({ page, open, service }) => {
    const site = await startSite("");
    await service.call("/v1/check", { agent: "bot", urls: [site.origin], purpose: "train_ai" });
    await service.refresh(await startSite("", { name: "other" }));
    await open("#/timeline");
    await type(page, "Site", site.host);
    await press(page, "Show");
    await settled(page);
    await see(page.locator("summary"), "tdmrep.json");
    assert.deepEqual(await page.locator("summary strong").allTextContents(), [site.origin, site.origin]);
    await press(page, "Fetch now");
    await see(page, `Fetch 4 of ${site.origin}/robots.txt is done.`);
  },
  { expected: /status of 429/ },
);

flow(
  "a link to a fetch scrolls to it, and one to no fetch says where to look",
  async ({ page, open, service }) => {
    const { origin } = await startSite("User-agent: *\nDisallow: /\n");
    for (let number = 0; number < 40; number++)
      await service.refresh({ origin: origin.replace("shop", `shop${number}`) });
    await open("#/timeline?fetch=2");
    await see(page, "The oldest version on record");
    assert.ok(await isInSight(page.locator("details[open]")));
    await open("#/timeline?fetch=999");
    await page.getByRole("alert").getByRole("link", { name: "Timeline" }).waitFor();
    assert.doesNotMatch(await page.getByRole("alert").innerText(), /v1/);
  },
  { expected: /status of 404/ },
);

flow("a slow Fetch now neither blocks another nor takes over the view", async ({ page, open }) => {
  const slow = await startSite("", { name: "slow" });
  const quick = await startSite("", { name: "quick" });
  const release = holdBack(slow);
  await open("#/timeline");
  for (const site of [slow, quick]) {
    await type(page, "Site", site.origin);
    await press(page, "Fetch now");
  }
  await see(page.locator("details[open]"), quick.origin);
  await see(page, "Fetching slow.localhost");
  release();
  await see(page, `${slow.origin}/robots.txt is done`);
  assert.equal(await control(page, "Site").inputValue(), quick.origin);
  assert.deepEqual(await page.locator("summary strong").allTextContents(), [quick.origin]);
});
