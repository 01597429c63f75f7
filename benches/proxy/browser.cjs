// browser.cjs PROXY URL...: loads each URL in a new context, direct and through the proxy, and prints the median times.
const assert = require("node:assert/strict");
const { execFileSync } = require("node:child_process");
const { chromium } = require("playwright-core");

async function timeOfLoad(browser, url, proxy) {
  const page = await browser.newPage({ proxy, ignoreHTTPSErrors: true });
  const started = performance.now();
  await page.goto(url);
  const time = performance.now() - started;
  assert.equal(await page.evaluate("loaded"), 30);
  await page.close();
  return time;
}

const median = (times) => times.toSorted((a, b) => a - b)[Math.floor(times.length / 2)];

(async () => {
  const [server, ...urls] = process.argv.slice(2);
  const executablePath = execFileSync("sh", ["-c", 'command -v "${CHROMIUM:-chromium}"'], { encoding: "utf8" }).trim();
  const browser = await chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
  const direct = [];
  const proxied = [];
  for (const url of urls) {
    direct.push(await timeOfLoad(browser, url));
    proxied.push(await timeOfLoad(browser, url, { server, username: "OwlBot", password: "x" }));
  }
  await browser.close();
  const ratio = (median(proxied) / median(direct)).toFixed(2);
  console.log(`${median(direct).toFixed(0)} ms direct, ${median(proxied).toFixed(0)} ms through the proxy, ${ratio}x`);
})();
