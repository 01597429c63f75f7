import assert from "node:assert/strict";
import {
  acceptQuestion,
  control,
  dismissQuestion,
  flow,
  isInSight,
  PHONE,
  press,
  see,
  settled,
  type,
} from "./support/flow.js";
import { MARKUP } from "./support/sites.js";

async function add(page, action, texts) {
  await control(page, "Action").selectOption(action);
  for (const [label, text] of Object.entries({ Note: "Agreed by mail", ...texts })) await type(page, label, text);
  await press(page, "Add override");
}

function addMany(service, length) {
  const overrides = Array.from({ length }, (_, number) => ({
    host: `h${number}.localhost`,
    action: "deny",
    note: "x",
  }));
  return service.call("/v1/overrides/bulk", { overrides });
}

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
    await see(page.getByRole("alert"), /^Host: /);
    await type(page, "Host", "Shop.localhost");
    await page.getByRole("button", { name: "Add override" }).dblclick();
    await see(page.getByRole("listitem"), MARKUP);
    const { items } = await service.call("/v1/overrides");
    const [{ host, subdomains, delay_ms, agent, expires_at }] = items;
    assert.deepEqual(
      [items.length, host, subdomains, delay_ms, agent, Date.parse(expires_at)],
      [1, "shop.localhost", false, 2500, "examplebot", Date.parse("2099-01-01T00:00Z")],
    );

    dismissQuestion(page);
    await press(page, "End override 1");
    await settled(page);
    assert.equal((await service.call("/v1/overrides")).items.length, 1);
    acceptQuestion(page);
    await press(page, "End override 1");
    await see(page.getByRole("listitem"), /^ended$/);
    await page.reload();
    await see(page, "No overrides are in force.");
    await page.getByLabel("Also ended ones").check();
    await see(page.getByRole("listitem"), /^ended$/);
  },
  { expected: /status of 400/, context: { timezoneId: "Asia/Tokyo" } },
);

flow("an agreed rate and a denial of one purpose can be made", async ({ page, open, service }) => {
  await open("#/overrides");
  await add(page, "rate", { Host: "partner.localhost", "Requests a second": "50", "Requests at once": "10" });
  await see(page.getByRole("listitem"), "rate 50 a second, 10 at once");
  await control(page, "Only for this purpose").selectOption("AI training");
  await add(page, "deny", { Host: "news.localhost" });
  await see(page.getByRole("listitem"), "for AI training");
  const [denial, rate] = (await service.call("/v1/overrides")).items;
  assert.deepEqual([denial.purpose, rate.per_second, rate.concurrency], ["train_ai", 50, 10]);
});

flow("a host's filter finds an ended override and a parent's", async ({ page, open, service }) => {
  const ended = await service.addOverride({ host: "a.shop.localhost", note: "Ended one" });
  await service.call(`/v1/overrides/${ended.id}`, undefined, "DELETE");
  await service.addOverride({ host: "shop.localhost", note: "Of the parent" });
  await service.addOverride({ host: "other.localhost", note: "Unrelated" });
  await open("#/overrides");
  await type(page, "Covering this host", "https://a.shop.localhost/page");
  await see(page.getByRole("listitem"), "Ended one");
  assert.deepEqual(await page.locator("li p:not(.hint)").allTextContents(), ["Of the parent", "Ended one"]);
  await type(page, "Covering this host", "none.localhost");
  await see(page, "No override on record covers this host.");
});

flow(
  "an Allow under a Deny gets a warning, and a list of paths is refused",
  async ({ page, open, service }) => {
    await service.addOverride({ host: "shop.localhost" });
    await open("#/overrides");
    await add(page, "allow", { Host: "a.shop.localhost" });
    await see(page.locator(".notice.warning"), "no effect on what is denied by override 1 (shop.localhost");
    await add(page, "allow", { Host: "other.localhost" });
    await see(page, "Override 3 is in force");
    await add(page, "deny", { Host: "other.localhost", "Path pattern": "/a, /b" });
    await see(page.getByRole("alert"), "Path pattern: it looks like several paths");
  },
  { expected: /status of 400/ },
);

flow("ending an override on page 6 keeps the place", async ({ page, open, service }) => {
  await addMany(service, 300);
  await open("#/overrides");
  for (let shown = 50; shown < 300; shown += 50) {
    await press(page, "Show more");
    await settled(page);
  }
  acceptQuestion(page);
  await press(page, "End override 20");
  await see(page, /^ended$/);
  assert.ok(await isInSight(page.getByText(/^ended$/)));
  assert.equal(await page.getByRole("listitem").count(), 300);
});

flow(
  "on a phone the form comes before the list",
  async ({ page, open, service }) => {
    await addMany(service, 50);
    await open("#/overrides");
    await see(page, "h0.localhost");
    assert.ok(await isInSight(control(page, "Host")));
  },
  { context: PHONE },
);
