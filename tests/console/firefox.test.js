// Playwright needs a patched Firefox, so Puppeteer drives Debian's.

import assert from "node:assert/strict";
import { mkdtemp, readdir, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import puppeteer from "puppeteer-core";
import { which } from "./support/flow.js";
import { eventually, startService } from "./support/service.js";
import { inWindows1252 } from "./support/sites.js";

const FILE = inWindows1252("User-agent: *\nDisallow: /café/\n");

test("Firefox opens, downloads and copies a file", { timeout: 120_000 }, async (t) => {
  const service = await startService();
  t.after(() => service.stop());
  const folder = await mkdtemp(join(tmpdir(), "robotsd-console-"));
  t.after(() => rm(folder, { recursive: true }));
  const browser = await puppeteer.launch({
    browser: "firefox",
    executablePath: which(process.env.FIREFOX ?? "firefox-esr"),
    extraPrefsFirefox: { "browser.download.folderList": 2, "browser.download.dir": folder },
  });
  t.after(() => browser.close());
  const page = await browser.newPage();
  const inView = (selector) => page.locator(`main > :not([hidden]) ${selector}`);
  const press = (label) => inView(`button::-p-text(${label})`).click();
  const see = (text) => inView(`::-p-text(${text})`).wait();
  const download = async () => {
    await press("Download");
    const path = join(folder, "robots.txt");
    // Firefox makes the file empty, and fills it when the download ends.
    await eventually(async () => (await readdir(folder)).includes("robots.txt") && (await readFile(path)).length > 0);
    const bytes = await readFile(path);
    await rm(path);
    return bytes;
  };

  await page.goto(`${service.url}/#/edit`);
  await writeFile(join(folder, "mine.txt"), FILE);
  const [chooser] = await Promise.all([page.waitForFileChooser(), press("Open a file")]);
  await chooser.accept([join(folder, "mine.txt")]);
  await see("the path is not UTF-8");
  assert.deepEqual(await download(), FILE);

  await page.evaluate(() => (location.hash = "#/generate?disallow=/cart"));
  await see("/cart");
  const generated = "User-agent: *\nDisallow: /cart\n";
  assert.equal((await download()).toString(), generated);
  await press("Copy");
  await see("Copied.");
  await page.locator("nav a::-p-text(Edit)").click();
  await inView(".editor textarea").click();
  await page.keyboard.down("Control");
  await page.keyboard.press("a");
  await page.keyboard.press("v");
  await page.keyboard.up("Control");
  assert.equal(await page.$eval(".editor textarea", (area) => area.value), generated);
});
