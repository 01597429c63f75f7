// The views Fleet and Report.

import assert from "node:assert/strict";
import {
  acceptQuestion,
  card,
  dismissQuestion,
  downloadText,
  flow,
  press,
  see,
  settled,
  type,
} from "./support/flow.js";
import { eventually, SECRETS, WITH_KEYS } from "./support/service.js";
import { startSite } from "./support/sites.js";

const FILE = "User-agent: *\nDisallow: /cart\n";
const NO_DELAY = { ROBOTSD_DEFAULT_DELAY: "0s" };

flow(
  "paused, failing, held and awaited hosts show as they come about, with why",
  async ({ page, open, service }) => {
    const [paused, failing, busy] = await Promise.all(
      ["paused", "failing", "busy"].map((name) => startSite(FILE, { name })),
    );
    await open("#/fleet");
    await see(page, "No host is paused.");
    await service.visit(paused.origin, { status: 429, retry_after: "3600" });
    await service.visit(failing.origin, { status: 502 });
    const { permit } = await service.permit(`${busy.origin}/held`, { lease_ms: 120_000 });
    const waiting = service.permit(`${busy.origin}/next`, { agent: "OtherBot", turn_wait_ms: 120_000 });

    await see(card(page, "Paused"), "because the site answered HTTP 429");
    await see(card(page, "Failing"), "1 visit in a row");
    await see(card(page, "Held"), "by examplebot until");
    await see(card(page, "Awaited"), /1 caller since .*otherbot/);
    await see(card(page, "Latest permits"), `${busy.origin}/held`);
    await service.call("/v1/permits/release", { permits: [{ permit, status: 200 }] });
    await waiting;
    await see(card(page, "Latest permits").getByRole("listitem").first(), `${busy.origin}/next`);
    await see(page, "No caller waits for a turn.");
    await see(card(page, "Today (UTC), by crawler"), "otherbot");
  },
  { settings: NO_DELAY },
);

flow("a pace is cleared with consent", async ({ page, open, service }) => {
  const site = await startSite(FILE);
  await service.visit(site.origin, { status: 503, retry_after: "3600" });
  await open(`#/fleet?host=${site.host}`);
  dismissQuestion(page);
  await press(page, `Clear the pace of ${site.host}`);
  assert.equal((await service.permit(site.origin)).reason, "paced");
  acceptQuestion(page);
  await press(page, `Clear the pace of ${site.host}`);
  await see(card(page, "Pace"), "idle");
  assert.equal((await service.permit(site.origin)).verdict, "allow");
});

flow(
  "the report totals by day, host, crawler and key, and its CSV runs no formula",
  async ({ page, open, service }) => {
    const shop = await startSite(FILE);
    const news = await startSite(FILE, { name: "news" });
    await service.visit(`${shop.origin}/a`, { status: 200, bytes: 2000 });
    await service.visit(`${shop.origin}/b`, { status: 404, bytes: 500 });
    await service.visit(`${news.origin}/a`, { status: 200 }, { agent: "=1+1" });
    await service.permit(`${shop.origin}/cart`);
    await eventually(async () => (await service.call("/v1/report?by=day")).items.some((day) => day.refused.rule));

    await open("#/report");
    await type(page, "Secret", SECRETS.admin);
    await press(page, "Use key");
    await card(page, "By key").waitFor();
    await settled(page);
    const rows = async (title) =>
      (await card(page, title).locator("tbody tr").allInnerTexts()).map((text) => text.replace(/\s+/g, " "));
    assert.deepEqual(await page.locator(".total").allTextContents(), ["3", "1", "2.5 kB"]);
    assert.deepEqual(await rows("By host"), [
      "shop.localhost 1 × HTTP 200 · 1 × HTTP 404 · 1 × refused (rule) 2 1 2.5 kB",
      "news.localhost 1 × HTTP 200 1 0 0 B",
    ]);
    assert.deepEqual(await rows("By key"), ["ops 2 × HTTP 200 · 1 × HTTP 404 · 1 × refused (rule) 3 1 2.5 kB"]);
    assert.match((await rows("By day"))[0], /^\d{4}-\d\d-\d\d /);

    const csv = await downloadText(page, "Download CSV", card(page, "By crawler"));
    assert.deepEqual(csv.trimEnd().split("\r\n").sort(), [
      `"'=1+1",1,0,1,0,0`,
      `"examplebot",2,2500,1,1,1`,
      "agent,permits,bytes,status_200,status_404,refused_rule",
    ]);
    assert.equal(JSON.parse(await downloadText(page, "Download JSON", card(page, "By host"))).items.length, 2);

    await type(page, "Host", news.host);
    await press(page, "Show");
    await settled(page);
    assert.deepEqual(await page.locator(".total").allTextContents(), ["1", "0", "0 B"]);
  },
  { settings: { ...NO_DELAY, ...WITH_KEYS }, expected: /status of 401/ },
);
