/** The real service, in a process of its own. */

import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';

const BINARY = process.env.ROBOTSD_BIN ?? fileURLToPath(new URL('../../../../target/debug/robotsd', import.meta.url));

function scratchFolder(): string {
  const folder = mkdtempSync(join(tmpdir(), 'robotsd-js-'));
  process.once('exit', () => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

const SCRATCH = scratchFolder();

export function subfolder(): string {
  return mkdtempSync(join(SCRATCH, 'test-'));
}

/** A test or a benchmark, which cleans up when it ends. */
export interface Scope {
  after(cleanUp: () => unknown): void;
}

export class Service {
  url = 'http://127.0.0.1:0';
  readonly #database = `sqlite://${join(subfolder(), 'robotsd.db')}`;
  #process: ChildProcess | undefined;

  private constructor(private readonly settings: Record<string, string>) {}

  static async start(t: Scope, settings: Record<string, string> = {}): Promise<Service> {
    const service = new Service(settings);
    t.after(() => service.kill());
    await service.resume();
    return service;
  }

  /** Starts on the same address and database as before. */
  async resume(): Promise<void> {
    const env = {
      ROBOTSD_ALLOW_NETWORKS: '127.0.0.0/8',
      ROBOTSD_DEFAULT_DELAY: '0s',
      ROBOTSD_RETRY: '300ms',
      ...this.settings,
    };
    const flags = ['--listen', new URL(this.url).host, '--database-url', this.#database, '--workers', '1'];
    const child = spawn(BINARY, ['serve', ...flags], { env, stdio: ['ignore', 'ignore', 'pipe'] });
    this.#process = child;
    this.url = await new Promise((resolve, reject) => {
      const log: string[] = [];
      createInterface(child.stderr).on('line', (line) => {
        log.push(line);
        const url = /http:\/\/127\.0\.0\.1:\d+/.exec(line);
        if (url) resolve(url[0]);
      });
      child.on('error', (cause) => reject(new Error(`cannot run ${BINARY}; build it or set ROBOTSD_BIN`, { cause })));
      child.on('close', () => reject(new Error(`robotsd ended: ${log.join('\n')}`)));
    });
  }

  async addOverride(site: { url: string }, override: object): Promise<void> {
    const body = JSON.stringify({ host: new URL(site.url).hostname, note: 'agreed with the owner', ...override });
    const headers = { 'content-type': 'application/json' };
    const response = await fetch(`${this.url}/v1/overrides`, { method: 'POST', headers, body });
    if (!response.ok) throw new Error(await response.text());
  }

  /** Ends the site's pause and delay. */
  async clearPace(site: { url: string }): Promise<void> {
    const response = await fetch(`${this.url}/v1/pace?host=${new URL(site.url).hostname}`, { method: 'DELETE' });
    if (!response.ok) throw new Error(await response.text());
  }

  async kill(): Promise<void> {
    if (this.#process?.kill('SIGKILL')) await once(this.#process, 'exit');
  }
}
