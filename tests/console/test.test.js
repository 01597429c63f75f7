import assert from "node:assert/strict";
import { flow, MARKUP, press, SAVED_AS, see, settled, startSite, type, useBrowser } from "./harness.js";

useBrowser();

const FILE = `# café ${MARKUP}\nUser-agent: *\nCrawl-delay: 2\n\nDisallow: /cart # ${MARKUP}\nAllow: /cart/help\n`;

/** @param {import("playwright-core").Page} page @param {string} url */
async function ask(page, url) {
  await type(page, "URL", url);
  await press(page, "Test");
  await settled(page);
}

flow("the deciding line is highlighted, however the file was saved", async ({ page, open }) => {
  await open("");
  for (const [name, save] of Object.entries(SAVED_AS)) {
    await ask(page, `${(await startSite(save(FILE))).origin}/cart/1`);
    await see(page, "Line 5 decides: Disallow: /cart");
    assert.deepEqual(await page.locator(".line .text").allTextContents(), FILE.trimEnd().split("\n"), name);
    assert.deepEqual(await page.locator("mark").allTextContents(), [`Disallow: /cart # ${MARKUP}`], name);
  }
  assert.match(await page.locator(".verdict").innerText(), /^Denied.*Crawl delay\s2 s/s);
});

flow("a line deep in a long file is scrolled to, and hidden characters are spelled out", async ({ page, open }) => {
  const rules = Array.from({ length: 20_000 }, (_, index) => `Disallow: /${index}/ # \u202Eevil`);
  const site = await startSite(["User-agent: *", ...rules].join("\n"));
  await open("");
  await ask(page, `${site.origin}/15000/`);
  assert.equal(await page.locator(".line:has(mark)").textContent(), "15002Disallow: /15000/ # ‹U+202E›evil");
  await page.waitForFunction(() => {
    const [mark, box] = ["mark", ".listing"].map((name) => document.querySelector(name).getBoundingClientRect());
    return mark.top > box.top && mark.bottom < box.bottom;
  });
  assert.equal(await page.locator(".line").count(), 400);
  await press(page, "Show earlier lines");
  assert.equal(await page.locator(".number").first().textContent(), "14403");
});

flow("the crawler, its fallback and its purpose are heeded", async ({ page, open }) => {
  const site = await startSite("User-agent: *\nContent-Signal: ai-train=no\nAllow: /\nUser-agent: Big\nDisallow: /\n");
  await open("");
  await page.getByLabel("Purpose").selectOption("AI training");
  await ask(page, site.origin);
  await see(page, "The site refuses this purpose in a Content-Signal line.");
  assert.equal(await page.locator("mark").count(), 0);
  await type(page, "Crawler", "Mozilla/5.0 (compatible; Big-Image/1.0)");
  await type(page, "Fallback", "Other, Big");
  await ask(page, site.origin);
  await see(page, "Line 5 decides");
  await see(page, "big-image");
});

flow("an outage is not now, and with an earlier file the answer is stale", async ({ page, open, service }) => {
  const [down, flaky] = [await startSite("", { status: 503 }), await startSite(FILE)];
  await open("");
  await ask(page, down.origin);
  assert.match(await page.locator(".verdict").innerText(), /^Not now.*error status.*Failing since.*Ask again in/s);
  await ask(page, `${flaky.origin}/cart`);
  flaky.status = 403;
  await service.call("/v1/robots/refresh", { url: flaky.origin });
  await ask(page, `${flaky.origin}/cart`);
  await see(page, "Stale:");
  assert.equal(await page.locator("mark").count(), 1);
});

flow("an override and a missing file are explained", async ({ page, open, service }) => {
  const site = await startSite("", { status: 404 });
  await open("");
  await ask(page, site.origin);
  await see(page, "The site has no robots.txt.");
  await service.call("/v1/overrides", { host: site.host, action: "deny", note: MARKUP });
  await ask(page, site.origin);
  await see(page, "An operator's override decides");
  await see(page, MARKUP);
});

flow(
  "a bad URL and a stopped service are named",
  async ({ page, open, service }) => {
    await open("");
    await ask(page, "ftp://shop.localhost/");
    await see(page.getByRole("alert"), /^url: .*http/);
    await service.stop();
    await ask(page, "http://shop.localhost/");
    await see(page.getByRole("alert"), "The service did not answer");
  },
  { expected: /status of 400|ERR_CONNECTION/ },
);

flow("the link repeats the question, without credentials", async ({ page, open }) => {
  const site = await startSite(FILE);
  await open("");
  await type(page, "Crawler", "ExampleBot");
  await ask(page, `${site.origin.replace("//", "//me:hunter2@")}/a?b=1&c=2`);
  assert.doesNotMatch(page.url(), /hunter2/);
  await page.reload();
  assert.equal(await page.getByLabel("URL").inputValue(), `${site.origin}/a?b=1&c=2`);
  assert.equal(await page.getByLabel("Crawler").inputValue(), "ExampleBot");
});

flow("a slow reply does not replace a newer one", async ({ page, open }) => {
  const site = await startSite(FILE);
  await open("");
  // Holds back a reply that has fully arrived, which cancelling the request can no longer stop.
  await page.evaluate(() => {
    const { json } = Response.prototype;
    Response.prototype.json = async function () {
      const reply = await json.call(this);
      if (reply.verdict === "deny") await new Promise((resolve) => (window.release = resolve));
      return reply;
    };
  });
  await type(page, "URL", `${site.origin}/cart`);
  await press(page, "Test");
  await page.waitForFunction(() => "release" in window);
  await ask(page, `${site.origin}/cart/help`);
  await page.evaluate(() => window.release());
  await settled(page);
  assert.equal(await page.locator(".verdict h2").textContent(), "Allowed");
  assert.equal(await page.locator("mark").textContent(), "Allow: /cart/help");
  assert.match(page.url(), /help/);
});

flow(
  "a blocked address is explained, and so is its record",
  async ({ page, open }) => {
    await open("");
    await ask(page, (await startSite(FILE)).origin);
    await see(page, "The site's address is not public.");
    await page.getByRole("link", { name: "Fetch 1" }).click();
    await see(page.locator("details[open]"), "Next try after");
  },
  { settings: { ROBOTSD_ALLOW_NETWORKS: "127.0.0.2/32" } },
);
