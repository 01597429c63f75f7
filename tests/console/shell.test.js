// What all views share: serving, keys, links, the keyboard and small screens.

import assert from "node:assert/strict";
import { readdir, readFile } from "node:fs/promises";
import { test } from "node:test";
import { flow, MARKUP, press, see, settled, startService, startSite, type, useBrowser } from "./harness.js";

useBrowser();

const VIEWS = ["test", "edit", "generate", "timeline", "overrides", "charts"];
const [CRAWLER, ADMIN] = ["crawler-secret-0123456789", "admin-secret-0123456789"];
const WITH_KEYS = { ROBOTSD_API_KEYS: `fleet:crawler:${CRAWLER},ops:admin:${ADMIN}` };

test("every file is served without a key, under the policy, and can be revalidated", async (t) => {
  const service = await startService(WITH_KEYS);
  t.after(() => service.stop());
  const folder = new URL("../../console/", import.meta.url);
  for (const name of (await readdir(folder, { recursive: true })).filter((name) => /\.(js|css|svg|html)$/.test(name))) {
    const url = service.url + (name === "index.html" ? "/" : `/console/${name}`);
    const response = await fetch(url);
    const source = await readFile(new URL(name, folder), "utf8");
    assert.ok((await response.text()) === source, `${name} differs: list it in src/api/console.rs and rebuild`);
    assert.match(response.headers.get("content-security-policy"), /^default-src 'none';.*frame-ancestors 'none'/);
    assert.equal(response.headers.get("x-content-type-options"), "nosniff");
    assert.equal(response.headers.get("cache-control"), "no-cache");
    assert.equal((await fetch(url, { headers: { "if-none-match": response.headers.get("etag") } })).status, 304);
    assert.equal((await fetch(url, { method: "HEAD", headers: { "if-none-match": '"older"' } })).status, 200);
  }
  assert.equal((await fetch(`${service.url}/console/missing.js`)).status, 404);
  assert.equal(
    (await fetch(service.url, { method: "POST", headers: { authorization: `Bearer ${ADMIN}` } })).status,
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

flow(
  "a key is asked for when needed, an admin's for changes, and never enters a URL",
  async ({ page, open }) => {
    const urls = [];
    page.on("request", (request) => urls.push(request.url(), page.url()));
    const give = async (why, secret) => {
      await see(page.getByRole("dialog"), why);
      assert.equal(await page.getByRole("dialog").count(), 1);
      await page.keyboard.type(`${secret}\n`);
    };
    await open("#/generate");
    await give("only to callers with a key", "wrong");
    await give("does not know that key", ` ${CRAWLER} `);
    await see(page.getByRole("region", { name: "File" }), "User-agent");
    await page.getByRole("listitem").first().waitFor();

    await open("?reloaded#/overrides");
    await see(page, "No overrides.");
    await type(page, "Host", "shop.localhost");
    await type(page, "Note", "The owner asked");
    await press(page, "Add override");
    await press(page, "Cancel");
    await see(page.getByRole("alert"), "role admin");
    await press(page, "Add override");
    await give("role admin", ADMIN);
    await see(page.getByRole("listitem"), "by ops");

    await press(page, "Forget key");
    await see(page.getByRole("dialog"), "only to callers with a key");
    assert.doesNotMatch(urls.join(), /secret/);
  },
  { settings: WITH_KEYS, expected: /status of 40[13]/ },
);

flow("opening a link fetches no site and changes nothing", async ({ page, open, service }) => {
  const site = await startSite("");
  const link = new URLSearchParams({ url: site.origin, agent: "bot", host: site.host, action: "deny", note: "x" });
  for (const view of [...VIEWS, "unknown"]) {
    await open(`?${view}#/${view}?${link}`);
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
  await see(page, "The first version on record");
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
    for (const view of VIEWS) {
      const tab = page.getByRole("navigation").getByRole("link", { name: view });
      await (view === "timeline" ? open("#/timeline?fetch=1") : tab.click());
      await tab.and(page.locator("[aria-current]")).waitFor();
      await settled(page);
      assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 360, view);
    }
    const background = await page.evaluate(() => getComputedStyle(document.body).backgroundColor);
    assert.ok(
      background.match(/\d+/g).every((channel) => channel < 64),
      background,
    );
  },
  { context: { viewport: { width: 360, height: 740 }, isMobile: true, hasTouch: true, colorScheme: "dark" } },
);

flow("the console works under a proxy's path prefix", async ({ page, open, service }) => {
  const prefix = `${service.url}/tools/robots/`;
  await page.route("**", (route) => {
    const url = route.request().url();
    return url.startsWith(prefix) ? route.continue({ url: url.replace(prefix, `${service.url}/`) }) : route.abort();
  });
  await open("tools/robots/#/generate");
  await see(page.getByRole("region", { name: "File" }), "User-agent");
  await settled(page);
});

flow("the API's documentation renders from the service alone", async ({ page, open }) => {
  await open("");
  await page.getByRole("link", { name: "API" }).click();
  await see(page, "/v1/permits/release");
  await page.waitForLoadState("networkidle");
});
