import assert from "node:assert/strict";
import { flow, press, see, settled } from "./support/flow.js";
import { startSite } from "./support/sites.js";

flow("the charts count verdicts and fetch outcomes", async ({ page, open, service }) => {
  await open("#/charts");
  await see(page, "None yet.");
  const [up, down] = [await startSite("User-agent: *\nDisallow: /no\n"), await startSite("", { status: 503 })];
  const urls = [`${up.origin}/no`, `${up.origin}/a`, `${up.origin}/b`, `${up.origin}/robots.txt`, down.origin];
  await service.call("/v1/check", { agent: "bot", urls });
  await press(page, "Refresh");
  await settled(page);
  const rows = async (name) => {
    const texts = await page.getByRole("table", { name }).getByRole("row").allInnerTexts();
    return texts.map((text) => text.replace(/\s+/g, " ")).sort();
  };
  assert.deepEqual(await rows("Verdicts"), [
    "allow 3 60.0%",
    "defer 1 20.0%",
    "deny 1 20.0%",
    "no matching rule 2 40.0%",
    "robots file 1 20.0%",
    "rule 1 20.0%",
    "unreachable 1 20.0%",
  ]);
  assert.deepEqual(await rows("Fetch outcomes"), ["error status 1 50.0%", "fetched 1 50.0%", "unreachable 1 50.0%"]);
  assert.equal(await page.locator(".stacked .allow").evaluate((bar) => bar.style.width), "60%");
});
