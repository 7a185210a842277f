import type { RateLimitedLog } from './rate-limited-log.ts';

export interface RejectionCounters {
  rejectedDatagrams: number;
  rejectedLinks: number;
}

/** Counts what arrives without the network key, and names each source once a minute. */
export class Rejections {
  constructor(
    private readonly log: RateLimitedLog,
    private readonly counters: RejectionCounters,
  ) {}

  datagram(source: string, reason: string): void {
    this.counters.rejectedDatagrams++;
    this.log.warn(`datagram ${source}`, `ignoring datagrams from ${source}: ${reason}`);
  }

  link(source: string): void {
    this.counters.rejectedLinks++;
    this.log.warn(`link ${source}`, `refusing links from ${source}: it does not have this network key`);
  }
}
