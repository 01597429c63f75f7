import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { generateKeyPairSync, verify } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import type { IncomingMessage } from 'node:http';
import { createServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { describe, it } from 'node:test';
import { Client } from 'robotsd';
import { agent, crawling } from './crawler.js';
import { type Scope, Service, subfolder } from './service.js';
import { page, redirect } from './sites.js';

// Node.js 20 reads further authorities only at its start, and the site's certificate is made later.
process.env.NODE_TLS_REJECT_UNAUTHORIZED = '0';

const CRAWLERS = `[[crawler]]
name = "${agent}"
user_agent = "${agent}/1.0"
signing_key = "bot.pem"
signature_agent = "https://bot.example"`;
const MAKE_CERTIFICATE =
  'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=site -days 1 -keyout site.key -out site.pem ' +
  '-addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE';
const ODD_PATH = "/café/a%2Fb?q=it's#part";
const ODD_PATH_AS_SENT = '/caf%C3%A9/a%2Fb?q=it%27s';

const keys = generateKeyPairSync('ed25519');

/** Whether the request carries a permit's signature for its own URL (RFC 9421 2.5). */
function hasValidSignature({ headers, url = '' }: IncomingMessage): boolean {
  const base = [
    `"@authority": ${String(headers.host)}`,
    `"@target-uri": https://${String(headers.host)}${url}`,
    `"signature-agent": ${String(headers['signature-agent'])}`,
    `"@signature-params": ${String(headers['signature-input']).replace('sig1=', '')}`,
  ];
  const signature = Buffer.from(String(headers.signature).split(':')[1] ?? '', 'base64');
  return verify(null, Buffer.from(base.join('\n')), keys.publicKey, signature);
}

/** A service that signs for the agent, and a site that notes the paths whose signatures hold. */
async function start(t: Scope): Promise<{ service: Service; site: string; verified: string[] }> {
  const folder = subfolder();
  const file = (name: string) => join(folder, name);
  execFileSync('openssl', MAKE_CERTIFICATE.split(' '), { cwd: folder, stdio: 'ignore' });
  writeFileSync(file('bot.pem'), keys.privateKey.export({ type: 'pkcs8', format: 'pem' }));
  writeFileSync(file('crawlers.toml'), CRAWLERS);

  const verified: string[] = [];
  const tls = { key: readFileSync(file('site.key')), cert: readFileSync(file('site.pem')) };
  const server = createServer(tls, (request, response) => {
    if (hasValidSignature(request)) verified.push(request.url ?? '');
    (request.url === '/moved' ? redirect('/target') : page())(response, 0, request);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  t.after(() => server.close().closeAllConnections());
  const settings = { ROBOTSD_CRAWLERS_FILE: file('crawlers.toml'), ROBOTSD_CA_FILE: file('site.pem') };
  const site = `https://127.0.0.1:${(server.address() as AddressInfo).port}`;
  return { service: await Service.start(t, settings), site, verified };
}

describe("a permit's signature", { concurrency: 2, timeout: 120_000 }, () => {
  it('holds for the request that withPermit sends', async (t) => {
    const { service, site, verified } = await start(t);
    await new Client({ agent, url: service.url }).withPermit(site + ODD_PATH, ({ fetch }) => fetch());
    assert.deepEqual(verified, [ODD_PATH_AS_SENT]);
  });

  it('holds for each request that Crawlee sends', async (t) => {
    const { service, site, verified } = await start(t);
    await crawling({ url: service.url }).crawler.run([`${site}/moved`, site + ODD_PATH]);
    assert.deepEqual(verified.sort(), [ODD_PATH_AS_SENT, '/moved', '/target']);
  });
});
