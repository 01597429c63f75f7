// A test in a real browser, and the steps that a user takes in it.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { after, test } from "node:test";
import { chromium } from "playwright-core";
import { startService } from "./service.js";

export const PHONE = { viewport: { width: 360, height: 740 }, isMobile: true, hasTouch: true };

/** The path of a program. */
export const which = (name) => execFileSync("sh", ["-c", 'command -v "$0"', name], { encoding: "utf8" }).trim();

export function launchChromium() {
  const executablePath = which(process.env.CHROMIUM ?? "chromium");
  return chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
}

let browser;
after(async () => (await browser)?.close());

/**
 * A test with a service and a page of its own. It fails on a console error, an exception, a violation of the policy, a
 * request that leaves loopback, or injected markup.
 *
 * `settings` may be a function. Chromium logs each refused request as an error; `expected` matches those that the test
 * provokes.
 */
export function flow(name, body, { settings, context: options, expected } = {}) {
  test(name, { timeout: 120_000 }, async (t) => {
    const service = await startService(typeof settings === "function" ? await settings() : settings);
    t.after(() => service.stop());
    browser ??= launchChromium();
    const context = await (await browser).newContext(options);
    t.after(() => context.close());
    const page = await context.newPage();
    page.setDefaultTimeout(30_000);
    const faults = await watchForFaults(page, expected);
    try {
      await body({ t, page, service, open: (link) => page.goto(`${service.url}/${link}`) });
    } finally {
      assert.deepEqual(faults, []);
    }
  });
}

async function watchForFaults(page, expected) {
  const faults = [];
  page.on("pageerror", (error) => faults.push(error.stack));
  page.on("console", (message) => {
    if (message.type() === "error" && !expected?.test(message.text())) faults.push(message.text());
  });
  page.on("request", (request) => {
    const { hostname, protocol } = new URL(request.url());
    if (hostname !== "127.0.0.1" && protocol !== "data:") faults.push(`a request to ${request.url()}`);
  });
  await page.addInitScript(() => {
    addEventListener("securitypolicyviolation", (event) => console.error(`violated ${event.violatedDirective}`));
    const inspect = () => document.querySelector("blink") && console.error("markup was injected");
    new MutationObserver(inspect).observe(document, { childList: true, subtree: true });
  });
  return faults;
}

/** Views that the user has left stay in the page, so steps look only at what is visible. */
const VISIBLE = { visible: true };

export const find = (scope, selector) => scope.locator(selector).filter(VISIBLE);

export const control = (scope, label) => scope.getByLabel(label, { exact: true }).filter(VISIBLE);

export const card = (page, title) =>
  page.locator("section", { has: page.getByRole("heading", { name: title, exact: true }) });

/** Waits for text to show. */
export const see = (scope, text) => scope.getByText(text).filter(VISIBLE).first().waitFor();

export const press = (scope, name) => scope.getByRole("button", { name, exact: true }).click();

export const type = (scope, label, text) => control(scope, label).fill(text);

export async function goTo(page, name) {
  const tab = page.getByRole("navigation").getByRole("link", { name, exact: true });
  // A click by the mouse would first scroll to the top.
  await tab.dispatchEvent("click");
  await tab.and(page.locator("[aria-current]")).waitFor();
}

/** Waits until no reply is outstanding. */
export const settled = (page) => page.waitForFunction(() => !document.querySelector("[aria-busy]"));

export const acceptQuestion = (page) => page.once("dialog", (dialog) => dialog.accept());

export const dismissQuestion = (page) => page.once("dialog", (dialog) => dialog.dismiss());

/** Tests a URL in the Test view. */
export async function testUrl(page, url) {
  await type(page, "URL", url);
  await press(page, "Test");
  await settled(page);
}

/** Opens a file from disk in the editor. */
export async function openFile(page, buffer) {
  const chooser = page.waitForEvent("filechooser");
  await press(page, "Open a file…");
  await (await chooser).setFiles({ name: "robots.txt", mimeType: "text/plain", buffer });
  await settled(page);
}

/** The `name` and `bytes` of the file that a button gives. */
export async function download(page, button = "Download", scope = page) {
  const started = page.waitForEvent("download");
  await press(scope, button);
  const file = await started;
  return { name: file.suggestedFilename(), bytes: Buffer.concat(await (await file.createReadStream()).toArray()) };
}

export const downloadText = async (...args) => (await download(...args)).bytes.toString();

/** Whether the top of an element is within the window. */
export function isInSight(locator) {
  return locator.evaluate((element) => {
    const { top } = element.getBoundingClientRect();
    return top >= 0 && top < innerHeight;
  });
}
