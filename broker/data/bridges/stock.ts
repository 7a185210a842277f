import { SLICES_PER_TURN, scanTopics } from '../../ledger/scan.ts';
import type { Message } from '../../message.ts';
import type { Mailbox } from '../mailbox.ts';
import type { Parts } from './parts.ts';
import { trailOf } from './trail.ts';

const STEP_BYTES = 2 ** 20;

/** Gives the remote the retained values and deletions that it lacks, once on each connection. */
export class Stock {
  #filters: string[];
  #next = '';
  #state: 'stale' | 'pulling' | 'fresh' = 'stale';

  constructor(private readonly parts: Parts) {
    this.#filters = [...parts.mapping.outFilters];
  }

  /** Only while all that is queued has been sent, or a value that waits there would go twice. */
  step(mailbox: Mailbox, fatal: Set<string>): void {
    const { context, data } = this.parts;
    const [filter] = this.#filters;
    if (filter === undefined || this.#state === 'pulling') return;
    if (this.#state === 'stale') {
      this.#state = 'pulling';
      data.replays.refresh(filter, () => {
        this.#state = 'fresh';
      });
      return;
    }
    for (let slices = 0, bytes = 0; slices < SLICES_PER_TURN && bytes < STEP_BYTES; slices++) {
      const { topics, next } = scanTopics(context.ledger, 'known', filter, this.#next);
      const lacking = topics
        .flatMap((topic) => data.retained.latest(topic) ?? [])
        .filter((value) => !fatal.has(value.topic) && this.#lacks(value));
      const sliceBytes = lacking.reduce((sum, message) => sum + message.bytes, 0);
      if (sliceBytes > 0 && !mailbox.hasRoom(sliceBytes)) return;
      for (const message of lacking) mailbox.put(message);
      bytes += sliceBytes;
      this.#next = next ?? '';
      if (next !== undefined) continue;
      this.#filters.shift();
      this.#state = 'stale';
      return;
    }
  }

  #lacks(message: Message): boolean {
    const { address, crossings, data, mapping, spans } = this.parts;
    const topic = mapping.outward(message.topic);
    if (topic === undefined || data.routing.isLocal(message.topic)) return false;
    if (trailOf(message).includes(address.remote) || spans.takesOut(address, message.topic)) return false;
    return message.empty ? crossings.mayKeep(topic) : !crossings.has(topic, message.payload, false);
  }
}
