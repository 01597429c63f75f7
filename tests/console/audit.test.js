import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { card, download, downloadText, flow, press, see, type } from "./support/flow.js";
import { nextSecond } from "./support/service.js";
import { inWindows1252, MARKUP, startSite } from "./support/sites.js";

const OPEN = "User-agent: *\nDisallow: /cart\n";
const CLOSED = `# café\nUser-agent: *\nDisallow: /private # ${MARKUP}\n`;

const sha256 = (bytes) => createHash("sha256").update(bytes).digest("hex");

flow(
  "a URL and a time give the verdict then, and the file byte for byte",
  async ({ page, open, service }) => {
    const site = await startSite(inWindows1252(CLOSED));
    await service.refresh(site);
    const time = await nextSecond();
    site.body = OPEN;
    await service.refresh(site);

    await open("#/audit");
    await type(page, "URL or domain", `${site.origin}/private`);
    await type(page, "Crawler", "ExampleBot");
    const inTokyo = new Date(Date.parse(time) + 9 * 3_600_000).toISOString();
    await type(page, "Local time", inTokyo.slice(0, 19).replace(/:00$/, ""));
    await press(page, "Audit");
    await see(page.locator(".verdict"), "Line 3 decides");
    await see(page.locator("mark"), "Disallow: /private");
    const { bytes } = await download(page, "Download this file");
    assert.deepEqual(bytes, inWindows1252(CLOSED));
    await see(page, sha256(bytes));
    assert.ok((await download(page, "Download the records (WARC)")).bytes.includes(bytes));

    assert.equal(new URLSearchParams(page.url().split("?")[1]).get("from"), time);
    await page.reload();
    await see(page.locator(".verdict"), "Line 3 decides");
    assert.equal(site.requests, 2);
  },
  { context: { timezoneId: "Asia/Tokyo" } },
);

flow("an override of that time decides, although it has ended", async ({ page, open, service }) => {
  const site = await startSite(OPEN);
  await service.refresh(site);
  const { id } = await service.addOverride({ host: site.host, note: MARKUP });
  const time = await nextSecond();
  await service.call(`/v1/overrides/${id}`, undefined, "DELETE");
  await open(`#/audit?url=${site.origin}/a&from=${time}`);
  await see(page.locator(".verdict"), "An operator's override decides");
  await see(card(page, "Override 1"), MARKUP);
});

flow("a domain and a period give each change of the verdict, and the visits", async ({ page, open, service }) => {
  const site = await startSite(OPEN);
  await service.visit(`${site.origin}/private`, { status: 200, bytes: 1500 });
  await service.visit(`${site.origin}/other`, { status: 200 }, { agent: "OtherBot" });
  await service.refresh(site);
  site.body = CLOSED;
  await service.refresh(site);
  await service.addOverride({ host: site.host, action: "allow" });

  await open(`#/audit?url=${site.host}/private&agent=ExampleBot&from=2020-01-01&to=2099-01-01`);
  const verdicts = page.getByRole("list", { name: "Verdicts" });
  await verdicts.waitFor();
  assert.deepEqual(await verdicts.locator(".badge").allTextContents(), ["Unknown", "Allowed", "Denied", "Allowed"]);
  await verdicts.getByText("Line 3 decides").click();
  await see(verdicts.locator("mark"), "Disallow: /private");

  const visits = card(page, "Visits in the period");
  assert.deepEqual(await visits.locator("summary strong").allTextContents(), [`${site.origin}/private`]);
  await see(visits, /Permits from before .* are not on record/);
  await visits.getByText("1.5 kB").click();
  await see(visits, "No rule for this crawler matches");
  await see(visits, "Disallow: /cart");

  const findings = JSON.parse(await downloadText(page, "Download the findings (JSON)"));
  assert.deepEqual(
    findings.verdicts.map(({ decision }) => decision.reason),
    ["no_record", "no_matching_rule", "rule", "override"],
  );
  assert.deepEqual([findings.visits.length, findings.overrides.length], [1, 1]);
});

flow(
  "a period that is reversed or in the future is refused by its field's name",
  async ({ page, open }) => {
    await open("#/audit?url=shop.localhost&from=2021-01-01&to=2020-01-01");
    await see(page.getByRole("alert"), /^Up to \(optional\): .*before Local time/);
    await open("#/audit?url=shop.localhost&from=2099-01-01");
    await see(page.getByRole("alert"), /^Local time: .*future/);
  },
  { expected: /status of 400/ },
);
