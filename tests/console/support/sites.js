// Sites and what stands between the parts, all on loopback.

import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync } from "node:fs";
import http from "node:http";
import https from "node:https";
import net from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";

/** Wherever this is read as markup, it leaves an element that fails the test. */
export const MARKUP = "<img/src=x/onerror=alert(1)><blink>hi</blink>";

/** The encodings and line endings in which people save a file. */
export const SAVED_AS = {
  "UTF-8": (text) => Buffer.from(text),
  "UTF-8 with a mark and CRLF": (text) => Buffer.from(`\uFEFF${text.replaceAll("\n", "\r\n")}`),
  "UTF-8 with CR": (text) => Buffer.from(text.replaceAll("\n", "\r")),
  "UTF-16LE": (text) => Buffer.from(`\uFEFF${text.replaceAll("\n", "\r\n")}`, "utf16le"),
  "UTF-16BE": (text) => Buffer.from(`\uFEFF${text}`, "utf16le").swap16(),
};

export const inWindows1252 = (text) => Buffer.from(text.replaceAll("\n", "\r\n"), "latin1");

async function listen(server) {
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  return server.address().port;
}

/** A site whose `body`, `status` and `tdmrep` can be changed. It counts its `requests`, and answers once `ready`. */
export async function startSite(body, { status = 200, name = "shop", tls } = {}) {
  const answer = async (request, response) => {
    site.requests += 1;
    await site.ready;
    if (request.url === "/robots.txt") response.writeHead(site.status).end(site.body);
    else response.writeHead(site.tdmrep ? 200 : 404).end(site.tdmrep);
  };
  const port = await listen(tls ? https.createServer(tls, answer) : http.createServer(answer));
  const host = `${name}.localhost`;
  const site = { body, status, requests: 0, host, port, origin: `${tls ? "https" : "http"}://${host}:${port}` };
  return site;
}

/** Holds back a site's answers until the function that it returns is called. */
export function holdBack(site) {
  let release;
  site.ready = new Promise((resolve) => (release = resolve));
  return release;
}

/** A self-signed certificate for shop.localhost, in a `folder` that the caller removes. */
export function makeCertificate() {
  const folder = mkdtempSync(join(tmpdir(), "robotsd-console-"));
  const request =
    "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out cert.pem -days 2 " +
    "-subj /CN=shop.localhost -addext subjectAltName=DNS:shop.localhost -addext basicConstraints=CA:FALSE";
  execFileSync("openssl", request.split(" "), { cwd: folder, stdio: "pipe" });
  const file = join(folder, "cert.pem");
  return { folder, file, cert: readFileSync(file), key: readFileSync(join(folder, "key.pem")) };
}

/** A reverse proxy that serves the service under `prefix`, and nothing outside it. Gives its URL. */
export async function startPrefixProxy(serviceUrl, prefix) {
  const server = http.createServer((request, response) => {
    if (!request.url.startsWith(`${prefix}/`)) return response.writeHead(404).end();
    const options = { method: request.method, headers: request.headers };
    const forwarded = http.request(serviceUrl + request.url.slice(prefix.length), options, (answer) => {
      answer.pipe(response.writeHead(answer.statusCode, answer.headers));
    });
    request.pipe(forwarded.on("error", () => response.destroy()));
  });
  return `http://127.0.0.1:${await listen(server)}${prefix}`;
}

/** A TCP relay to a local port, which can be cut and mended. */
export async function startRelay(targetPort) {
  const sockets = new Set();
  let isCut = false;
  const server = net.createServer((client) => {
    if (isCut) return client.destroy();
    const target = net.connect(targetPort, "127.0.0.1");
    for (const socket of [client, target]) {
      sockets.add(socket.unref().on("error", () => {}));
    }
    client.pipe(target).pipe(client);
  });
  return {
    port: await listen(server),
    cut() {
      isCut = true;
      for (const socket of sockets) socket.destroy();
    },
    mend() {
      isCut = false;
    },
  };
}
