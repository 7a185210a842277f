import { once } from 'node:events';
import { Worker } from 'node:worker_threads';
import type { Database } from 'better-sqlite3';
import type { Disk, Write } from './disk.ts';

/** Commits on a thread of its own, so that a slow sync holds up neither heartbeats nor QoS 0. */
export class ThreadedDisk implements Disk {
  readonly #writer: Worker;
  #done: ((failure?: string) => void) | undefined;

  constructor(readonly reader: Database) {
    this.#writer = new Worker(new URL('./writer-thread.js', import.meta.url), {
      workerData: reader.name,
      execArgv: [],
    });
    this.#writer.on('message', (failure: string | undefined) => this.#done?.(failure));
  }

  commit(writes: Write[], done: (failure?: string) => void): void {
    this.#done = done;
    this.#writer.postMessage(writes);
  }

  async close(): Promise<void> {
    this.#done = undefined;
    this.#writer.postMessage(undefined);
    await once(this.#writer, 'exit');
  }
}
