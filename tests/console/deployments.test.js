// The console before HTTPS sites, replicas, outages, pruned history and a reverse proxy.

import assert from "node:assert/strict";
import { rm } from "node:fs/promises";
import { after } from "node:test";
import { card, flow, goTo, press, see, settled, testUrl, type } from "./support/flow.js";
import { eventually, newPostgresDatabase, nextSecond, startService } from "./support/service.js";
import { makeCertificate, startPrefixProxy, startRelay, startSite } from "./support/sites.js";

const FILE = "User-agent: *\nDisallow: /cart\n";

const certificate = makeCertificate();
after(() => rm(certificate.folder, { recursive: true }));

flow(
  "an HTTPS site is tested without its scheme",
  async ({ page, open }) => {
    const site = await startSite(FILE, { tls: certificate });
    await open("");
    await testUrl(page, `${site.host}:${site.port}/cart`);
    await see(card(page, `${site.origin}/robots.txt`).locator("mark"), "Disallow: /cart");
    await testUrl(page, `other.localhost:${site.port}/cart`);
    await see(page.locator(".verdict"), "certificate is for another name");
  },
  { settings: { ROBOTSD_CA_FILE: certificate.file } },
);

flow("every view works under a proxy's path prefix", async ({ page, service }) => {
  const site = await startSite(FILE);
  const prefix = await startPrefixProxy(service.url, "/tools/robots");
  await page.goto(`${prefix}/`);
  await testUrl(page, `${site.origin}/cart`);
  await see(page.locator("mark"), "Disallow: /cart");
  for (const name of await page.getByRole("navigation").getByRole("link").allTextContents()) {
    await goTo(page, name);
    await settled(page);
    assert.equal(await page.getByRole("alert").count(), 0, name);
  }
  assert.ok(page.url().startsWith(prefix));
});

flow(
  "pruned history is told apart from a verdict",
  async ({ page, open, service }) => {
    const site = await startSite(FILE);
    const first = await service.refresh(site);
    const time = await nextSecond();
    site.body = "User-agent: *\nDisallow:\n";
    await service.refresh(site);
    await eventually(async () => (await fetch(`${service.url}/v1/fetches/${first.id}`)).status === 404);

    await open(`#/audit?url=${site.origin}/cart&from=${time}`);
    await see(page.locator(".verdict"), "Unknown");
    await see(page.locator(".verdict"), "pruned");
    await open(`#/timeline?url=${site.origin}&fetch=${first.id}`);
    await see(page.getByRole("alert"), "no fetch 1");
    await page.locator("summary").click();
    await see(page, "The oldest version on record");
  },
  { settings: { ROBOTSD_RETENTION: "2s" }, expected: /status of 404/ },
);

let sharedDatabase;

flow(
  "two replicas on Postgres show the same overrides, pauses and totals",
  async ({ t, page, open, service }) => {
    const other = await startService({ ROBOTSD_DATABASE_URL: sharedDatabase });
    t.after(() => other.stop());
    const site = await startSite(FILE);
    await service.visit(`${site.origin}/a`);
    await other.visit(`${site.origin}/b`, { status: 429, retry_after: "600" });
    await open("#/overrides");
    await type(page, "Host", "closed.localhost");
    await type(page, "Note", "The owner asked");
    await press(page, "Add override");
    await see(page, "is in force");
    await eventually(
      async () => Object.keys((await other.call("/v1/report?by=host")).items[0]?.statuses ?? {}).length === 2,
    );

    for (const { url } of [service, other]) {
      await page.goto(`${url}/#/overrides`);
      await see(page.getByRole("listitem"), "closed.localhost");
      await goTo(page, "Fleet");
      await see(card(page, "Paused"), "HTTP 429");
      await goTo(page, "Report");
      await see(card(page, "By host"), "1 × HTTP 200 · 1 × HTTP 429");
    }
  },
  {
    settings() {
      sharedDatabase = newPostgresDatabase().href;
      return { ROBOTSD_DATABASE_URL: sharedDatabase };
    },
  },
);

let relay;

flow(
  "in a database outage cached verdicts stay, and the rest can be tried again",
  async ({ page, open, service }) => {
    const site = await startSite(FILE);
    await service.addOverride({ host: "closed.localhost" });
    await open("");
    await testUrl(page, `${site.origin}/a`);
    relay.cut();
    await testUrl(page, `${site.origin}/cart`);
    await see(page, "Line 2 decides");
    await see(page.getByRole("alert"), "database");
    await testUrl(page, (await startSite(FILE)).origin);
    await see(page.locator(".verdict"), "cannot reach its database");
    await goTo(page, "Overrides");
    await see(page.getByRole("alert"), "database");

    relay.mend();
    await eventually(async () => (await fetch(`${service.url}/v1/overrides`)).ok);
    await press(page, "Try again");
    await see(page.getByRole("listitem"), "closed.localhost");
  },
  {
    async settings() {
      const url = newPostgresDatabase();
      relay = await startRelay(url.port);
      url.port = relay.port;
      return { ROBOTSD_DATABASE_URL: url.href };
    },
    expected: /status of 503/,
  },
);
