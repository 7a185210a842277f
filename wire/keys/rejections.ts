import { systemClock } from '../clock.ts';
import type { RateLimitedLog } from '../program/rate-limited-log.ts';

/** Longer than a broker pauses between two calls. */
const REMEMBERED_MS = 20_000;
const MAX_STRANGERS = 64;

/** A host where Skerry runs with another key. Only a call names its fingerprint. */
export interface Stranger {
  host: string;
  fingerprint?: string;
}

export interface RejectionCounters {
  rejectedDatagrams: number;
  rejectedLinks: number;
}

/** Counts what arrives without the network key, and names each source once a minute. */
export class Rejections {
  readonly #strangers = new Map<string, Stranger & { atMs: number }>();

  constructor(
    private readonly log: RateLimitedLog,
    private readonly counters: RejectionCounters,
  ) {}

  /** Those that were heard lately, and have not shown the key since. */
  get strangers(): Stranger[] {
    return [...this.#strangers.values()].filter(({ atMs }) => systemClock.nowMs() - atMs < REMEMBERED_MS);
  }

  datagram(source: string, reason: string): void {
    this.counters.rejectedDatagrams++;
    this.log.warn(`datagram ${source}`, `ignoring datagrams from ${source}: ${reason}`);
  }

  link(source: string): void {
    this.counters.rejectedLinks++;
    this.log.warn(`link ${source}`, `refusing links from ${source}: it does not have this network key`);
  }

  stranger(host: string, fingerprint = this.#strangers.get(host)?.fingerprint): void {
    this.#strangers.delete(host);
    if (this.#strangers.size >= MAX_STRANGERS) this.#strangers.delete(this.#strangers.keys().next().value as string);
    this.#strangers.set(host, { host, fingerprint, atMs: systemClock.nowMs() });
  }

  accepted(host: string): void {
    if (this.#strangers.size > 0) this.#strangers.delete(host);
  }
}
