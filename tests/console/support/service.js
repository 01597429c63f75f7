// The real service, and Postgres for its replicas.

import assert from "node:assert/strict";
import { execFileSync, spawn, spawnSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";

const BINARY = process.env.ROBOTSD_BIN ?? fileURLToPath(new URL("../../../target/debug/robotsd", import.meta.url));

export const SECRETS = { crawler: "crawler-secret-0123456789", admin: "admin-secret-0123456789" };
export const WITH_KEYS = { ROBOTSD_API_KEYS: `fleet:crawler:${SECRETS.crawler},ops:admin:${SECRETS.admin}` };

/** Starts the service, by default on a SQLite database of its own. */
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

  /** Gets JSON, or posts it if there is a body. A refresh that comes too soon waits for its turn. */
  async function call(path, body, method = body ? "POST" : "GET") {
    const headers = { "content-type": "application/json", authorization: `Bearer ${SECRETS.admin}` };
    const response = await fetch(url + path, { method, headers, body: body && JSON.stringify(body) });
    if (response.status === 429) return sleep(100).then(() => call(path, body, method));
    assert.ok(response.ok, await response.clone().text());
    return response.json();
  }

  const permit = async (url, options = {}) =>
    (await call("/v1/permits", { agent: "ExampleBot", urls: [url], turn_wait_ms: 10_000, ...options })).results[0];

  return {
    url,
    call,
    permit,
    refresh: (site) => call("/v1/robots/refresh", { url: site.origin }),
    addOverride: (override) => call("/v1/overrides", { action: "deny", note: "The owner asked", ...override }),
    /** Takes a permit, and releases it with the site's answer. */
    async visit(url, answer = { status: 200 }, options = {}) {
      const granted = await permit(url, options);
      assert.equal(granted.verdict, "allow", JSON.stringify(granted));
      await call("/v1/permits/release", { permits: [{ permit: granted.permit, ...answer }] });
    },
    freeze: () => child.kill("SIGSTOP"),
    thaw: () => child.kill("SIGCONT"),
    async stop() {
      child.kill("SIGKILL");
      await closed;
      await rm(folder, { recursive: true, force: true });
    },
  };
}

/** What the command line prints for a file on its standard input. */
export const runCommand = (args, input) => spawnSync(BINARY, args, { input, encoding: "utf8" }).stdout;

/** The URL of a new database on the server that scripts/with-postgres has started. */
export function newPostgresDatabase() {
  assert.ok(process.env.ROBOTSD_TEST_POSTGRES, "run this under scripts/with-postgres");
  const url = new URL(process.env.ROBOTSD_TEST_POSTGRES);
  const name = `console_${randomUUID().replaceAll("-", "")}`;
  execFileSync("psql", [url.href, "--quiet", "--command", `CREATE DATABASE ${name}`]);
  url.pathname = name;
  return url;
}

/** Waits until `check` gives something true. */
export async function eventually(check) {
  const deadline = Date.now() + 30_000;
  while (!(await check())) {
    assert.ok(Date.now() < deadline, `it never held: ${check}`);
    await sleep(100);
  }
}

/** Waits for the next whole second, and gives it. A field for a time holds nothing finer. */
export async function nextSecond() {
  const time = Math.floor(Date.now() / 1000) * 1000 + 1000;
  await eventually(() => Date.now() > time);
  return new Date(time).toISOString();
}
