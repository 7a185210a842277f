import type { Context } from '../../context.ts';
import type { Watch } from '../../heartbeat/timing-wheel.ts';

const QUIET_MS = 200;

/**
 * After a late older value, the newest is sent again once the topic has been quiet for a moment. That is stored with
 * the older one's delivery, or a restart in between would leave subscribers on it.
 */
export class Restatements {
  readonly #pending = new Map<string, Watch>();

  constructor(
    private readonly context: Context,
    private readonly restate: (topic: string) => void,
  ) {
    for (const { topic } of context.store.rows<{ topic: string }>('SELECT topic FROM restatements')) this.#watch(topic);
  }

  owe(topic: string): void {
    const pending = this.#pending.get(topic);
    if (pending) pending.touch();
    else {
      this.context.store.write('REPLACE INTO restatements VALUES (?)', topic);
      this.#watch(topic);
    }
  }

  settle(topic: string): void {
    this.#pending.get(topic)?.cancel();
    if (this.#pending.delete(topic)) this.context.store.write('DELETE FROM restatements WHERE topic = ?', topic);
  }

  #watch(topic: string): void {
    const quiet = (): void => {
      this.settle(topic);
      this.restate(topic);
    };
    this.#pending.set(topic, this.context.wheel.watch(QUIET_MS, quiet));
  }
}
