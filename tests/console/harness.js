// Real parts for the tests: the service, sites on loopback and Chromium.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, rm } from "node:fs/promises";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { after, test } from "node:test";
import { fileURLToPath } from "node:url";
import { chromium } from "playwright-core";

/** @import { Locator, Page } from "playwright-core" */

const BINARY = process.env.ROBOTSD_BIN ?? fileURLToPath(new URL("../../target/debug/robotsd", import.meta.url));

/** Wherever this is read as markup, it leaves an element that fails the test. */
export const MARKUP = "<img/src=x/onerror=alert(1)><blink>hi</blink>";

/** The encodings and line endings in which people save a file. @type {Record<string, (text: string) => Buffer>} */
export const SAVED_AS = {
  "UTF-8": (text) => Buffer.from(text),
  "UTF-8 with a mark and CRLF": (text) => Buffer.from(`\uFEFF${text.replaceAll("\n", "\r\n")}`),
  "UTF-8 with CR": (text) => Buffer.from(text.replaceAll("\n", "\r")),
  "UTF-16LE": (text) => Buffer.from(`\uFEFF${text.replaceAll("\n", "\r\n")}`, "utf16le"),
  "UTF-16BE": (text) => Buffer.from(`\uFEFF${text}`, "utf16le").swap16(),
};

export function launchBrowser() {
  const find = ["-c", 'command -v "${CHROMIUM:-chromium}"'];
  const executablePath = execFileSync("sh", find, { encoding: "utf8" }).trim();
  return chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
}

/** Starts the service on a database of its own. @param {Record<string, string>} settings */
export async function startService(settings = {}) {
  const folder = await mkdtemp(join(tmpdir(), "robotsd-console-"));
  const env = { ROBOTSD_DATABASE_URL: `sqlite://${folder}/db`, ROBOTSD_ALLOW_NETWORKS: "127.0.0.1/32", ...settings };
  const child = spawn(BINARY, ["serve", "--listen", "127.0.0.1:0"], { env, stdio: ["ignore", "ignore", "pipe"] });
  const closed = once(child, "close");
  const url = await new Promise((resolve, reject) => {
    let log = "";
    createInterface(child.stderr).on("line", (line) => {
      log += `${line}\n`;
      if (line.includes('"listening"')) resolve(JSON.parse(line).url);
    });
    closed.then(() => reject(new Error(`the service ended:\n${log}`)), reject);
  });
  return {
    url,
    /** Gets JSON, or posts it if there is a body. A refresh that comes too soon waits for its turn. */
    async call(/** @type {string} */ path, /** @type {object=} */ body) {
      const post = body && {
        method: "POST",
        headers: { "content-type": "application/json" },
        body: JSON.stringify(body),
      };
      const response = await fetch(url + path, post);
      if (response.status === 429) {
        await new Promise((resolve) => setTimeout(resolve, 100));
        return this.call(path, body);
      }
      assert.ok(response.ok, await response.clone().text());
      return response.json();
    },
    async stop() {
      child.kill("SIGKILL");
      await closed;
      await rm(folder, { recursive: true, force: true });
    },
  };
}

/** A site whose `body` and `status` can be changed, and which counts its `requests`. @param {string | Buffer} body */
export async function startSite(body, { status = 200, name = "shop", port = 0 } = {}) {
  const server = createServer((request, response) => {
    site.requests += 1;
    response.writeHead(request.url === "/robots.txt" ? site.status : 404).end(site.body);
  });
  await once(server.listen(port, "127.0.0.1").unref(), "listening");
  const host = `${name}.localhost`;
  const site = { body, status, requests: 0, host, origin: `http://${host}:${server.address().port}` };
  return site;
}

/** @type {ReturnType<typeof launchBrowser> | undefined} */
let browser;

/** Call once in a test file, so that its browser is closed. */
export const useBrowser = () => after(async () => (await browser)?.close());

/**
 * A test with a service and a page of its own. It fails on a console error, an exception, a violation of the policy, a
 * request to another origin or injected markup.
 * @param {string} name
 * @param {(parts: {page: Page, service: Awaited<ReturnType<typeof startService>>, open: (link: string) => Promise<unknown>}) => Promise<void>} body
 * @param {{settings?: Record<string, string>, context?: object, expected?: RegExp}} options Chromium logs each refused
 *   request as an error; `expected` matches those that the test provokes.
 */
export function flow(name, body, { settings, context: options, expected } = {}) {
  test(name, { timeout: 60_000 }, async (t) => {
    const service = await startService(settings);
    t.after(() => service.stop());
    const context = await (await (browser ??= launchBrowser())).newContext(options);
    t.after(() => context.close());
    const page = await context.newPage();
    page.setDefaultTimeout(15_000);
    const faults = [];
    page.on("pageerror", (error) => faults.push(error.stack));
    page.on("console", (message) => {
      if (message.type() === "error" && !expected?.test(message.text())) faults.push(message.text());
    });
    page.on("request", (request) => {
      const { origin, protocol } = new URL(request.url());
      if (origin !== service.url && protocol !== "data:") faults.push(`a request to ${request.url()}`);
    });
    await page.addInitScript(() => {
      addEventListener("securitypolicyviolation", (event) => console.error(`violated ${event.violatedDirective}`));
      const inspect = () => document.querySelector("blink") && console.error("markup was injected");
      new MutationObserver(inspect).observe(document, { childList: true, subtree: true });
    });
    try {
      await body({ page, service, open: (link) => page.goto(`${service.url}/${link}`) });
    } finally {
      assert.deepEqual(faults, []);
    }
  });
}

/** Waits for text to show. @param {Page | Locator} scope @param {string | RegExp} text */
export const see = (scope, text) => scope.getByText(text).first().waitFor();

/** @param {Page} page @param {string} name */
export const press = (page, name) => page.getByRole("button", { name, exact: true }).click();

/** @param {Page} page @param {string} label @param {string} text */
export const type = (page, label, text) => page.getByLabel(label, { exact: true }).fill(text);

/** Waits until no reply is outstanding. @param {Page} page */
export const settled = (page) => page.locator("[aria-busy]").first().waitFor({ state: "detached" });

/** The text of the file that the Download button gives. @param {Page} page */
export async function download(page) {
  const [file] = await Promise.all([page.waitForEvent("download"), press(page, "Download")]);
  assert.equal(file.suggestedFilename(), "robots.txt");
  return Buffer.concat(await (await file.createReadStream()).toArray()).toString();
}
