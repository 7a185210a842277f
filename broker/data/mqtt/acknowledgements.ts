import { ByteWriter } from '../../../wire/bytes.ts';
import { Fifo } from '../../../wire/fifo.ts';
import type { OrderedRouting } from '../../boundary.ts';
import type { Context } from '../../context.ts';
import { Reason, Violation } from './codes.ts';
import type { Line } from './line.ts';

/** No client that waits for its acknowledgements has more packet ids. */
const MAX_WAITING = 65_535;
/** How long a connection that closes waits for the disk. */
const LINGER_MS = 5000;

/** Those that go out when one batch has its numbers. */
interface Row {
  out: ByteWriter;
  batch: number;
  count: number;
  callOff(): void;
}

/**
 * Keeps a connection's acknowledgements in order [MQTT-4.6.0-2], behind those that wait for the disk, and those of ordered
 * messages that have no number yet.
 */
export class Acknowledgements {
  /** Undefined while none waits, which on most connections is always. */
  #rows: Fifo<Row> | undefined;
  #waiting = 0;
  /** The latest that wait for the disk, and the transaction that they wait for. */
  #held: { out: ByteWriter; transaction: number } | undefined;

  constructor(
    private readonly context: Context,
    private readonly line: Line,
    private readonly ordered: OrderedRouting,
  ) {}

  /** Where to write one. If `stored`, it goes out no sooner than the open transaction is synced. */
  next(stored: boolean): ByteWriter {
    const last = this.#last;
    return last ? this.#join(last) : this.behindDisk(stored);
  }

  /** The same for a packet that may overtake those of ordered messages. */
  behindDisk(stored: boolean): ByteWriter {
    const { store } = this.context;
    if (!stored || this.#held?.transaction === store.transaction) return this.#held?.out ?? this.line.now;
    const held = { out: new ByteWriter(), transaction: store.transaction };
    this.#held = held;
    store.afterCommit(() => {
      if (this.#held === held) this.#held = undefined;
      this.line.now.bytes(held.out.take());
    });
    return held.out;
  }

  /** Where to write one that waits until all ordered messages so far are committed. */
  onceOrdered(): ByteWriter {
    const { batch } = this.ordered;
    const last = this.#last;
    if (last?.batch === batch) return this.#join(last);
    if (this.ordered.idle) return this.next(true);
    const row = { out: new ByteWriter(), batch, count: 0, callOff: this.ordered.whenOrdered(() => this.#release()) };
    this.#rows ??= new Fifo();
    this.#rows.push(row);
    return this.#join(row);
  }

  /** Ends the line after those that wait for the disk: without them, the client would send again. */
  end(): void {
    const { context, line } = this;
    for (const row of this.#rows ?? []) row.callOff();
    this.#rows = undefined;
    if (!this.#held) {
      line.end();
      return;
    }
    const patience = context.wheel.watch(LINGER_MS, () => line.end());
    line.pause();
    context.store.whenSynced(() => {
      patience.cancel();
      line.end();
    });
  }

  get #last(): Row | undefined {
    return this.#rows?.at(this.#rows.length - 1);
  }

  #join(row: Row): ByteWriter {
    if (this.#waiting++ === MAX_WAITING)
      throw new Violation(Reason.quotaExceeded, 'it does not wait for its acknowledgements');
    row.count++;
    return row.out;
  }

  #release(): void {
    const row = this.#rows?.shift() as Row;
    if (this.#rows?.length === 0) this.#rows = undefined;
    this.#waiting -= row.count;
    this.behindDisk(true).bytes(row.out.take());
  }
}
