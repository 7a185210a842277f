import { once } from 'node:events';
import type { StatsFs } from 'node:fs';
import { statfs } from 'node:fs/promises';
import { Worker } from 'node:worker_threads';
import type { Database } from 'better-sqlite3';
import { ignore } from '../../wire/ignore.ts';
import { bytesOf, type Disk, type Write } from './disk.ts';

const MEASURE_MS = 500;
/** Left for what frees space again: sessions that connect, progress, deletions. */
const RESERVE_BYTES = 64 * 2 ** 20;

export function spareBytesOf({ bavail, blocks, bsize }: StatsFs): number {
  return (bavail * bsize - Math.min(RESERVE_BYTES, (blocks * bsize) / 4)) / 2;
}

/** Commits on a thread of its own, so that a slow sync holds up neither heartbeats nor QoS 0. */
export class ThreadedDisk implements Disk {
  spareBytes = Number.POSITIVE_INFINITY;
  readonly #writer: Worker;
  readonly #measuring = setInterval(() => this.#measure(), MEASURE_MS);
  #done: ((failure?: string) => void) | undefined;

  constructor(readonly reader: Database) {
    this.#writer = new Worker(new URL('./writer-thread.js', import.meta.url), {
      workerData: reader.name,
      execArgv: [],
    });
    this.#writer.on('message', (failure: string | undefined) => this.#done?.(failure));
    this.#measure();
  }

  commit(writes: Write[], done: (failure?: string) => void): void {
    for (const write of writes) this.spareBytes -= bytesOf(write);
    this.#done = done;
    this.#writer.postMessage(writes);
  }

  async close(): Promise<void> {
    clearInterval(this.#measuring);
    this.#done = undefined;
    this.#writer.postMessage(undefined);
    await once(this.#writer, 'exit');
  }

  /** For a while, a message takes twice its size: in the write-ahead log, and in the database. */
  #measure(): void {
    statfs(this.reader.name).then((space) => {
      this.spareBytes = spareBytesOf(space);
    }, ignore);
  }
}
