import assert from "node:assert/strict";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after } from "node:test";
import { flow, press, see, type } from "./support/flow.js";
import { startSite } from "./support/sites.js";

const folder = mkdtempSync(join(tmpdir(), "robotsd-console-"));
const settings = { ROBOTSD_CRAWLERS_FILE: join(folder, "crawlers.toml") };
writeFileSync(settings.ROBOTSD_CRAWLERS_FILE, '[[crawler]]\nname = "NewsBot"\nuser_agent = "NewsBot/2.0"\n');
after(() => rmSync(folder, { recursive: true }));

flow(
  "a listed crawler's own file is named, fetched again and listed apart",
  async ({ page, open, service }) => {
    const site = await startSite("User-agent: *\nDisallow:\n");
    await service.refresh(site);
    await open(`#/test?url=${site.origin}/a&agent=NewsBot`);
    await press(page, "Test");
    await see(page, "for newsbot");
    site.body = "User-agent: *\nDisallow: /\n";
    await press(page, "Fetch again");
    await see(page, "Denied");

    await open(`#/timeline?url=${site.origin}`);
    await see(page, "fetch 1");
    await type(page, "Crawler", "NewsBot");
    await press(page, "Fetch now");
    await see(page.locator("details[open]"), "Nothing changed");
    const rows = await page.locator("summary").allTextContents();
    assert.deepEqual(
      rows.map((row) => row.includes("for newsbot")),
      [true, true, true],
    );
  },
  { settings, expected: /status of 429/ },
);
