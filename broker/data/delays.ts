import type { Routing } from '../boundary.ts';
import type { Context } from '../context.ts';
import { Message } from '../message.ts';
import type { Session } from './session.ts';

const BATCH_MESSAGES = 2000;
const BATCH_BYTES = 4 * 2 ** 20;

interface Row {
  number: number;
  due_ms: number;
  client_id: string | null;
  message: Buffer;
}

/** Messages that wait at their origin until they are due. Each leaves the disk in the transaction that publishes it. */
export class Delays {
  #bytes: number;
  #nextDueMs = 0;
  #releasing = false;

  constructor(
    private readonly context: Context,
    private readonly routing: Routing,
    private readonly publish: (message: Message, clientId: string | null) => void,
  ) {
    this.#bytes =
      context.store.row<{ bytes: number }>('SELECT total(length(message)) AS bytes FROM delayed')?.bytes ?? 0;
  }

  /** Together they have the room of one session's queue. */
  hasRoom(bytes: number): boolean {
    const { limits, store, warnings } = this.context;
    if (this.#bytes + bytes <= Math.min(limits.maxQueueBytes, store.spareBytes)) return true;
    warnings.warn(
      'delayed',
      `refusing delayed messages: ${this.#bytes} bytes wait already; free some space, or raise --max-queue-bytes`,
    );
    return false;
  }

  keep(message: Message, publisher: Session | undefined): 'stored' {
    const { calendar, store } = this.context;
    const bytes = message.encode();
    const dueMs = calendar.nowMs + message.delayMs + 1;
    store.write('INSERT INTO delayed VALUES (NULL, ?, ?, ?)', dueMs, publisher?.clientId ?? null, bytes);
    calendar.pin();
    this.#bytes += bytes.length;
    this.#nextDueMs = Math.min(this.#nextDueMs, dueMs);
    return 'stored';
  }

  tick(): void {
    const { calendar, clock, store } = this.context;
    const { ready, twin } = this.routing;
    if (this.#releasing || !ready || twin || calendar.nowMs < this.#nextDueMs) return;
    this.#releasing = true;
    this.#nextDueMs = Number.POSITIVE_INFINITY;
    // Only what is synced can be read, and what was released last time must be gone from it.
    store.whenSynced(() =>
      clock.defer(() => {
        this.#release();
        this.#releasing = false;
        this.tick();
      }),
    );
  }

  #release(): void {
    const { store, topics } = this.context;
    for (const { number, client_id, message: bytes } of this.#due()) {
      const message = new Message().read(bytes, 0, topics);
      store.write('DELETE FROM delayed WHERE number = ?', number);
      this.#bytes -= bytes.length;
      this.publish(message, client_id);
    }
  }

  #due(): Row[] {
    const { calendar, store } = this.context;
    const { nowMs } = calendar;
    const due: Row[] = [];
    let bytes = 0;
    for (const row of store.rows<Row>('SELECT * FROM delayed ORDER BY due_ms, number')) {
      if (row.due_ms > nowMs || due.length === BATCH_MESSAGES || bytes >= BATCH_BYTES) {
        this.#nextDueMs = Math.min(this.#nextDueMs, row.due_ms);
        break;
      }
      due.push(row);
      bytes += row.message.length;
    }
    return due;
  }
}
