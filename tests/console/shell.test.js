// What all views share: serving, links, the keyboard and small screens.

import assert from "node:assert/strict";
import { readdir, readFile } from "node:fs/promises";
import { test } from "node:test";
import { control, downloadText, flow, goTo, PHONE, press, see, settled, testUrl, type } from "./support/flow.js";
import { SECRETS, startService, WITH_KEYS } from "./support/service.js";
import { holdBack, MARKUP, startSite } from "./support/sites.js";

const VIEWS = ["Test", "Edit", "Generate", "Timeline", "Audit", "Overrides", "Fleet", "Report", "Charts"];

test("every file is served without a key, under the policy, and can be revalidated", async (t) => {
  const service = await startService(WITH_KEYS);
  t.after(() => service.stop());
  const folder = new URL("../../console/", import.meta.url);
  for (const name of (await readdir(folder, { recursive: true })).filter((name) => /\.(js|css|svg|html)$/.test(name))) {
    const url = service.url + (name === "index.html" ? "/" : `/console/${name}`);
    const response = await fetch(url);
    const source = await readFile(new URL(name, folder), "utf8");
    assert.ok((await response.text()) === source, `${name} differs: list it in src/server/api/console.rs and rebuild`);
    assert.match(response.headers.get("content-security-policy"), /^default-src 'none';.*frame-ancestors 'none'/);
    assert.equal(response.headers.get("x-content-type-options"), "nosniff");
    assert.equal(response.headers.get("cache-control"), "no-cache");
    assert.equal((await fetch(url, { headers: { "if-none-match": response.headers.get("etag") } })).status, 304);
    assert.equal((await fetch(url, { method: "HEAD", headers: { "if-none-match": '"older"' } })).status, 200);
  }
  assert.equal((await fetch(`${service.url}/console/missing.js`)).status, 404);
  assert.equal(
    (await fetch(service.url, { method: "POST", headers: { authorization: `Bearer ${SECRETS.admin}` } })).status,
    405,
  );
});

flow(
  "the policy stops a string from becoming markup",
  async ({ page, open }) => {
    await open("");
    await assert.rejects(
      page.evaluate((markup) => (document.body.innerHTML = markup), MARKUP),
      /TrustedHTML/,
    );
  },
  { expected: /TrustedHTML|require-trusted-types-for/ },
);

flow("opening a link fetches no site and changes nothing", async ({ page, open, service }) => {
  const site = await startSite("");
  const link = new URLSearchParams({
    url: site.origin,
    agent: "bot",
    host: site.host,
    action: "deny",
    from: "2020-01-01",
  });
  for (const view of [...VIEWS, "unknown"]) {
    await open(`?${view}#/${view.toLowerCase()}?${link}`);
    await settled(page);
  }
  await see(page.getByRole("heading"), "Test a URL");
  assert.equal(site.requests, 0);
  assert.deepEqual((await service.call("/v1/fetches")).items, []);
  assert.deepEqual((await service.call("/v1/overrides")).items, []);
});

flow("the keyboard alone tests a URL, changes view and comes back to the answer", async ({ page, open }) => {
  const site = await startSite("User-agent: *\nDisallow: /\n");
  const tabTo = async (target, key = "Tab") => {
    for (let presses = 0; !(await target.evaluate((element) => element === document.activeElement)); presses++) {
      assert.ok(presses < 20, "it cannot be reached");
      await page.keyboard.press(key);
    }
  };
  await open("");
  await tabTo(page.getByLabel("URL"));
  await page.keyboard.type(`${site.origin}/a\n`);
  await tabTo(page.getByRole("link", { name: "Fetch 1" }));
  await page.keyboard.press("Enter");
  await see(page, "The oldest version on record");
  assert.equal(await page.locator(":focus").textContent(), "Timeline");
  await tabTo(page.getByRole("link", { name: "Test", exact: true }), "Shift+Tab");
  await page.keyboard.press("Enter");
  await see(page, "Line 2 decides");
});

flow(
  "every view fits a phone, in the dark too",
  async ({ page, open, service }) => {
    const long = "x".repeat(300);
    const site = await startSite(`User-agent: *\nDisalow: /${long}\n`);
    await service.call("/v1/overrides", { host: "other.localhost", action: "deny", path: `/${long}`, note: long });
    await open(`#/test?url=${site.origin}/${long}`);
    await press(page, "Test");
    await press(page, "Open in editor");
    await service.visit(`${site.origin}/y${long}`, { status: 503, bytes: 5 }, { agent: long.slice(0, 60) });
    const links = {
      Timeline: "#/timeline?fetch=1",
      Audit: `#/audit?url=${site.host}/${long}&from=2020-01-01&to=2099-01-01`,
    };
    for (const view of VIEWS) {
      await goTo(page, view);
      if (links[view]) await open(links[view]);
      await settled(page);
      assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 360, view);
    }
    const background = await page.evaluate(() => getComputedStyle(document.body).backgroundColor);
    assert.ok(
      background.match(/\d+/g).every((channel) => channel < 64),
      background,
    );
  },
  { context: { ...PHONE, colorScheme: "dark" } },
);

flow("the API's documentation renders from the service alone", async ({ page, open }) => {
  await open("");
  await page.getByRole("link", { name: "API" }).click();
  await see(page, "/v1/permits/release");
  await page.waitForLoadState("networkidle");
});

flow("a click on the current tab resets nothing", async ({ page, open }) => {
  const site = await startSite("User-agent: *\nDisallow: /\n");
  const clickTab = (name) => page.getByRole("navigation").getByRole("link", { name }).click();
  await open("");
  await testUrl(page, site.origin);
  await clickTab("Test");
  await see(page, "Line 2 decides");

  await goTo(page, "Generate");
  await type(page, "Disallow, one path a line", "/cart");
  await see(page.getByRole("region", { name: "File" }), "/cart");
  await clickTab("Generate");
  assert.match(await downloadText(page), /cart/);

  await goTo(page, "Timeline");
  await type(page, "Site", site.host);
  await press(page, "Show");
  await settled(page);
  await page.locator("summary").click();
  await see(page, "The oldest version on record");
  await clickTab("Timeline");
  await see(page, "The oldest version on record");
  assert.equal(await control(page, "Site").inputValue(), site.host);
});

flow("a view keeps its scroll position, and an answer that was on its way", async ({ page, open }) => {
  const site = await startSite("User-agent: *\nDisallow: /\n");
  const release = holdBack(site);
  await open("");
  await type(page, "URL", site.origin);
  await press(page, "Test");
  await goTo(page, "Generate");
  await see(page.getByRole("listitem"), "008");
  await page.evaluate(() => scrollTo(0, 300));
  await goTo(page, "Test");
  release();
  await see(page, "Line 2 decides");
  await goTo(page, "Generate");
  assert.equal(await page.evaluate(() => scrollY), 300);
});

flow(
  "a slow site is waited for, but a frozen service is named, and can be tried again",
  async ({ page, open, service }) => {
    const site = await startSite("User-agent: *\nDisallow: /\n");
    const release = holdBack(site);
    await open("");
    await type(page, "URL", site.origin);
    await press(page, "Test");
    await page.waitForResponse(/healthz/);
    release();
    await see(page, "Line 2 decides");
    await settled(page);

    service.freeze();
    await goTo(page, "Overrides");
    await see(page.getByRole("alert"), "The service did not answer");
    service.thaw();
    await press(page, "Try again");
    await see(page, "No overrides are in force.");
  },
);
