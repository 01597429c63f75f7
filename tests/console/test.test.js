import assert from "node:assert/strict";
import { card, control, flow, goTo, press, see, settled, testUrl, type } from "./support/flow.js";
import { MARKUP, SAVED_AS, startSite } from "./support/sites.js";

const FILE = `# café ${MARKUP}\nUser-agent: *\nCrawl-delay: 2\n\nDisallow: /cart # ${MARKUP}\nAllow: /cart/help\n`;

flow("the deciding line is highlighted, however the file was saved", async ({ page, open }) => {
  await open("");
  for (const [name, save] of Object.entries(SAVED_AS)) {
    await testUrl(page, `${(await startSite(save(FILE))).origin}/cart/1`);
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
  await testUrl(page, `${site.origin}/15000/`);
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
  await testUrl(page, site.origin);
  await see(page, "The site refuses this purpose in a Content-Signal line.");
  assert.equal(await page.locator("mark").count(), 0);
  await type(page, "Crawler", "Mozilla/5.0 (compatible; Big-Image/1.0)");
  await type(page, "Fallback", "Other, Big");
  await testUrl(page, site.origin);
  await see(page, "Line 5 decides");
  await see(page, "big-image");
});

flow("an outage is not now, and with an earlier file the answer is stale", async ({ page, open, service }) => {
  const [down, flaky] = [await startSite("", { status: 503 }), await startSite(FILE)];
  await open("");
  await testUrl(page, down.origin);
  assert.match(await page.locator(".verdict").innerText(), /^Not now.*error status.*Failing since.*Next try in/s);
  await testUrl(page, `${flaky.origin}/cart`);
  flaky.status = 403;
  await service.call("/v1/robots/refresh", { url: flaky.origin });
  await testUrl(page, `${flaky.origin}/cart`);
  await see(page, "Stale:");
  assert.equal(await page.locator("mark").count(), 1);
});

flow("an override and a missing file are explained", async ({ page, open, service }) => {
  const site = await startSite("", { status: 404 });
  await open("");
  await testUrl(page, site.origin);
  await see(page, "The site has no robots.txt (HTTP 404).");
  await service.call("/v1/overrides", { host: site.host, action: "deny", note: MARKUP });
  await testUrl(page, site.origin);
  await see(page, "An operator's override decides");
  await see(page, MARKUP);
});

flow(
  "a bad URL and a stopped service are named",
  async ({ page, open, service }) => {
    await open("");
    await testUrl(page, "ftp://shop.localhost/");
    await see(page.getByRole("alert"), /^URL: .*http/);
    await service.stop();
    await testUrl(page, "http://shop.localhost/");
    await see(page.getByRole("alert"), "The service did not answer");
  },
  { expected: /status of 400|ERR_CONNECTION/ },
);

flow("the link repeats the question, without credentials", async ({ page, open }) => {
  const site = await startSite(FILE);
  await open("");
  await type(page, "Crawler", "ExampleBot");
  await testUrl(page, `${site.origin.replace("//", "//me:hunter2@")}/a?b=1&c=2`);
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
    const { text } = Blob.prototype;
    Blob.prototype.text = async function () {
      const reply = await text.call(this);
      if (reply.includes('"deny"')) await new Promise((resolve) => (window.release = resolve));
      return reply;
    };
  });
  await type(page, "URL", `${site.origin}/cart`);
  await press(page, "Test");
  await page.waitForFunction(() => "release" in window);
  await testUrl(page, `${site.origin}/cart/help`);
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
    await testUrl(page, (await startSite(FILE)).origin);
    await see(page, "The site's address is not public.");
    await page.getByRole("link", { name: "Fetch 1" }).click();
    await see(page.locator("details[open]"), "Next try after");
  },
  { settings: { ROBOTSD_ALLOW_NETWORKS: "127.0.0.2/32" } },
);

flow("coming back gives today's verdict", async ({ page, open, service }) => {
  const site = await startSite(FILE);
  await open("");
  await testUrl(page, `${site.origin}/a`);
  assert.match(await page.locator(".verdict").innerText(), /^Allowed.*Answered\sunder a minute ago/s);
  await goTo(page, "Overrides");
  await service.addOverride({ host: site.host });
  await goTo(page, "Test");
  await see(page, "An operator's override decides");
  await see(page, "The owner asked");
});

flow(
  "a copy tells its age, and can be fetched again",
  async ({ page, open }) => {
    const site = await startSite(FILE);
    await page.clock.install();
    await open("");
    await testUrl(page, `${site.origin}/new`);
    site.body = "User-agent: *\nDisallow: /new\n";
    await page.clock.fastForward("03:00:00");
    await see(card(page, `${site.origin}/robots.txt`), "3 h ago");
    await see(page.locator(".verdict"), "3 h ago");
    await press(page, "Fetch again");
    await see(page, "Line 2 decides");
    await see(page.locator("mark"), "Disallow: /new");
  },
  { expected: /status of 429/ },
);

flow("an assumed https is told, and http can be tried", async ({ page, open }) => {
  const site = await startSite(FILE);
  await open("");
  await testUrl(page, `${site.host}:${site.port}/cart`);
  await see(page, "https:// was assumed");
  await see(page, "No secure connection could be made");
  await press(page, "Try http://");
  await see(page, "Line 5 decides");
  assert.equal(await control(page, "URL").inputValue(), `${site.origin}/cart`);
});

flow("a 403, a web page, and a failure after a good file are put in words", async ({ page, open, service }) => {
  const webPage = "<!doctype html>\n<title>Welcome</title>\n";
  await open("");
  await testUrl(page, (await startSite("", { status: 403 })).origin);
  await see(page, "The site refused to serve robots.txt (HTTP 403).");
  assert.doesNotMatch(await page.locator("main").innerText(), /has no robots/);
  await testUrl(page, (await startSite(webPage)).origin);
  await see(page, "This is a web page");

  const laterAnswers = {
    "The site answered HTTP 503.": { status: 503 },
    "The site refused to serve robots.txt (HTTP 403).": { status: 403 },
    "The site sent a web page in place of robots.txt.": { body: webPage },
  };
  for (const [words, answer] of Object.entries(laterAnswers)) {
    const site = await startSite(FILE);
    await service.refresh(site);
    await service.refresh(Object.assign(site, answer));
    await testUrl(page, `${site.origin}/cart`);
    await see(page, `${words} This is the copy from before.`);
    await see(page, "Line 5 decides");
  }
});

flow("the directory's fallback is applied, and can be declined", async ({ page, open }) => {
  const site = await startSite("User-agent: Googlebot\nDisallow: /\n");
  await open("");
  await type(page, "Crawler", "Googlebot-Image/1.0");
  await testUrl(page, site.origin);
  await see(page, "Line 2 decides");
  await see(page, "Googlebot-Image obeys the rules for Googlebot");
  await type(page, "Fallback", "*");
  await testUrl(page, site.origin);
  await see(page, "Allowed");
});

flow("a refusal in tdmrep.json shows that file", async ({ page, open }) => {
  const site = await startSite(FILE);
  site.tdmrep = '[{"location": "/", "tdm-reservation": 1}]';
  await open(`#/test?purpose=train_ai`);
  await testUrl(page, site.origin);
  await see(card(page, `${site.origin}/.well-known/tdmrep.json`), "tdm-reservation");
});
