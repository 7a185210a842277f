import { type ChildProcess, fork } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import type { Readable } from 'node:stream';
import { SetupError } from '../../wire/errors.ts';
import { type Endpoint, LOOPBACK } from '../../wire/net/address.ts';

const READY_TIMEOUT_MS = 30_000;

export interface DemoProcess {
  name: string;
  pid: number;
  /** Where a broker takes MQTT clients, or the manager representatives. */
  service: Endpoint;
  http: Endpoint;
}

/** The demo's brokers and manager, and the temporary directory that they live in. */
export class DemoProcesses {
  readonly directory = mkdtempSync(join(tmpdir(), 'skerry-demo-'));
  readonly #children = new Map<ChildProcess, Promise<unknown>>();
  readonly #report: (line: string) => void;

  /** `report` is given the processes' warnings and errors, and the news that one has ended. */
  constructor(report: (line: string) => void) {
    this.#report = report;
  }

  /** Runs `skerry ARGS...` with a data directory of its own, and waits for its ready line. */
  start(name: string, args: string[]): Promise<DemoProcess> {
    const data = ['--data', join(this.directory, name)];
    const child = fork(new URL('./child.js', import.meta.url), [this.directory, ...args, ...data], {
      stdio: ['ignore', 'pipe', 'pipe', 'ipc'],
      // Settings meant for a real broker on this host must not reach the demo's.
      env: Object.fromEntries(Object.entries(process.env).filter(([variable]) => !variable.startsWith('SKERRY_'))),
    });
    const ended = new Promise((resolve) => child.once('close', resolve).once('error', resolve));
    this.#children.set(child, ended);
    createInterface(child.stderr as Readable).on('line', (line) => this.#report(`${name}: ${line}`));

    return new Promise((resolve, reject) => {
      const fail = (what: string): void => reject(new SetupError(`the demo's ${name} ${what}: run the demo again`));
      setTimeout(fail, READY_TIMEOUT_MS, `was not ready in ${READY_TIMEOUT_MS / 1000} s`).unref();
      ended.then(() => {
        this.#report(`${name} has ended.`);
        fail('ended before it was ready');
      });
      createInterface(child.stdout as Readable).on('line', (line) => {
        const { level, msg } = JSON.parse(line);
        if (level !== 'info') this.#report(`${name}: ${msg}`);
        const ports = /^ready: .*:(\d+), HTTP on .*:(\d+)$/.exec(msg);
        if (!ports) return;
        const at = (index: number): Endpoint => ({ host: LOOPBACK, port: Number(ports[index]) });
        resolve({ name, pid: child.pid as number, service: at(1), http: at(2) });
      });
    });
  }

  async stop(): Promise<void> {
    for (const child of this.#children.keys()) child.kill();
    await Promise.all(this.#children.values());
    rmSync(this.directory, { recursive: true, force: true, maxRetries: 3 });
  }
}
