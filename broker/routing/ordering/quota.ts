import type { Obstacle } from '../../boundary.ts';
import type { Message } from '../../message.ts';
import { lastOf } from './entry.ts';
import type { Outbox } from './outbox.ts';
import type { Parts } from './parts.ts';

const MAX_OUTBOX_BYTES = 32 * 2 ** 20;
const STANDSTILL_MS = 2000;
const DROPPED_BYTES = 2 ** 20;

/** Bounds what waits to be ordered, and what is kept for absent followers. While it drains, publishers are slowed. */
export class Quota {
  #start = 0;
  #trimmedAtMs = 0;

  constructor(
    private readonly parts: Parts,
    private readonly outbox: Outbox,
  ) {}

  obstacle(message: Message): Obstacle | undefined {
    const { limits, store } = this.parts.context;
    const { log } = this.parts.sequence;
    if (store.spareBytes < message.bytes) return this.#refuse(store.shortage);
    if (this.outbox.bytes >= MAX_OUTBOX_BYTES) {
      return this.#slow(this.outbox.movedAtMs, `${this.outbox.count} wait already; skerry status says for whom`);
    }
    // Half of what a follower would take, so that origins stop before the others have to.
    if (log.bytes < (limits.maxLogBytes ?? store.spareBytes / 2)) return undefined;
    if (limits.whenLogFull === 'drop-oldest') return this.#dropOldest();
    return this.#slow(this.#trimmedAtMs, `those that are kept for absent brokers fill their share of ${store.file}`);
  }

  tick(): void {
    const { start, cursor } = this.parts.sequence.log.state;
    if (start !== this.#start || start === cursor) this.#trimmedAtMs = this.parts.context.wheel.nowMs;
    this.#start = start;
  }

  #dropOldest(): Obstacle {
    const { context, sequence } = this.parts;
    const { log } = sequence;
    const { start, floor, cursor } = log.state;
    const dropped = floor > start ? undefined : log.read(start, DROPPED_BYTES).at(-1);
    context.warnings.warn('full sequence', 'the log of ordered messages is full: dropping its oldest');
    if (dropped) sequence.hear(0, Math.min(cursor, lastOf(dropped)));
    context.counters.expired += log.state.floor - floor;
    return 'deferred';
  }

  #slow(movedAtMs: number, cause: string): Obstacle {
    return this.parts.context.wheel.nowMs - movedAtMs < STANDSTILL_MS ? 'deferred' : this.#refuse(cause);
  }

  #refuse(cause: string): Obstacle {
    this.parts.context.warnings.warn('room ordered', `refusing ordered messages: ${cause}`);
    return 'refused';
  }
}
