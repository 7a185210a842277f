import { ByteWriter } from '../../../wire/bytes.ts';
import { Fifo } from '../../../wire/fifo.ts';
import type { Sender } from '../../boundary.ts';
import type { Context } from '../../context.ts';
import type { Message } from '../../message.ts';
import { bytesOf, upTo } from './entry.ts';

const BATCH_BYTES = 64 * 2 ** 10;
/** Of what has been offered and is not committed. That bounds what a speaker holds. */
const WINDOW_BYTES = 2 * 2 ** 20;

export interface Batch {
  ticket: string;
  count: number;
  messages: Buffer;
}

interface Waiting extends Batch {
  row: number;
  senders: Sender[];
  synced: boolean;
  waiters: Set<() => void>;
}

/**
 * What was published here, until it comes back in the sequence. It is on disk, and leaves in the transaction that
 * delivers it, so a restart neither loses nor repeats it.
 */
export class Outbox {
  count = 0;
  /** When it last shrank, or was empty. */
  movedAtMs = 0;
  readonly #batches = new Fifo<Waiting>();
  #closedBytes = 0;
  #offered = 0;
  #offeredBytes = 0;
  #lastRow = 0;
  readonly #out = new ByteWriter();
  #open: Pick<Waiting, 'count' | 'senders' | 'waiters'> = { count: 0, senders: [], waiters: new Set() };

  constructor(
    private readonly context: Context,
    private readonly synced: () => void,
  ) {
    type Row = Batch & { row: number; senders: string };
    for (const row of context.store.rows<Row>('SELECT * FROM outbox ORDER BY row')) {
      this.#push({ ...row, senders: JSON.parse(row.senders), synced: true, waiters: new Set() });
      this.count += row.count;
    }
  }

  get bytes(): number {
    return this.#closedBytes + this.#out.length;
  }

  /** The same for all messages that come back together. */
  get batch(): number {
    return this.#lastRow + Number(this.#open.count > 0);
  }

  get hasOffer(): boolean {
    return this.#offeredBytes < WINDOW_BYTES && this.#batches.at(this.#offered)?.synced === true;
  }

  /** Messages that are `joined` to the one before them get consecutive numbers. */
  add(message: Message, clientId: string | null, joined: boolean): void {
    if (!joined && this.#out.length >= BATCH_BYTES) this.#close();
    if (this.count++ === 0) this.movedAtMs = this.context.wheel.nowMs;
    if (this.#open.count++ === 0) this.context.store.beforeCommit(this.#close);
    const sender = this.#open.senders.at(-1);
    if (sender?.clientId === clientId) sender.count++;
    else this.#open.senders.push({ clientId, count: 1 });
    message.write(this.#out, message.qos);
  }

  /** Runs `action` once all that is here now has come back. Gives the function that calls it off. */
  whenOrdered(action: () => void): () => void {
    const newest = this.#open.count > 0 ? this.#open : this.#batches.at(this.#batches.length - 1);
    if (newest) newest.waiters.add(action);
    else action();
    return () => newest?.waiters.delete(action);
  }

  /** The next batches, of about so many bytes. */
  offer(bytes: number): Batch[] {
    return upTo(bytes, this.#offers());
  }

  /** The speaker has those through a ticket. If that is not here, it has none of these. */
  rewind(ticket: string): void {
    const offered = [...this.#batches].slice(0, this.#indexOf(ticket) + 1);
    this.#offered = offered.length;
    this.#offeredBytes = offered.reduce((sum, batch) => sum + bytesOf(batch), 0);
  }

  /** An entry is being delivered. If it is from here, gives who published it. */
  settle(ticket: string): Sender[] | undefined {
    if (!ticket.startsWith(this.context.self.identity)) return undefined;
    let senders: Sender[] | undefined;
    // Any that are before it were in a part of the sequence that this broker has missed.
    for (let left = this.#indexOf(ticket); left >= 0; left--) senders = this.#shift();
    return senders;
  }

  *#offers(): Generator<Batch> {
    while (this.hasOffer) {
      const batch = this.#batches.at(this.#offered++) as Waiting;
      this.#offeredBytes += bytesOf(batch);
      yield batch;
    }
  }

  #indexOf(ticket: string): number {
    for (let index = 0; index < this.#batches.length; index++) {
      if (this.#batches.at(index)?.ticket === ticket) return index;
    }
    return -1;
  }

  #push(batch: Waiting): void {
    this.#batches.push(batch);
    this.#closedBytes += weightOf(batch);
    this.#lastRow = batch.row;
  }

  #shift(): Sender[] {
    const batch = this.#batches.shift() as Waiting;
    this.context.store.write('DELETE FROM outbox WHERE row = ?', batch.row);
    this.count -= batch.count;
    this.#closedBytes -= weightOf(batch);
    if (this.#offered > 0) this.#offeredBytes -= bytesOf(batch);
    this.#offered = Math.max(0, this.#offered - 1);
    this.movedAtMs = this.context.wheel.nowMs;
    for (const waiter of batch.waiters) waiter();
    return batch.senders;
  }

  readonly #close = (): void => {
    if (this.#open.count === 0) return;
    const { self, store } = this.context;
    const row = this.#lastRow + 1;
    const ticket = `${self.identity}${self.incarnation}${row}`;
    const batch = { ...this.#open, row, ticket, messages: this.#out.take(), synced: false };
    this.#open = { count: 0, senders: [], waiters: new Set() };
    this.#push(batch);
    const { count, senders, messages } = batch;
    store.write('INSERT INTO outbox VALUES (?, ?, ?, ?, ?)', row, ticket, count, JSON.stringify(senders), messages);
    store.afterCommit(() => {
      batch.synced = true;
      this.synced();
    });
  };
}

/** A client id may be far longer than its message. */
function weightOf(batch: Waiting): number {
  return batch.senders.reduce((sum, { clientId }) => sum + (clientId?.length ?? 0), bytesOf(batch));
}
