import { ByteWriter } from '../../../wire/bytes.ts';
import { Fifo } from '../../../wire/fifo.ts';
import type { OrderedRouting } from '../../boundary.ts';
import { Reason, Violation } from './codes.ts';
import type { SocketWriter } from './socket-writer.ts';

/** No client that waits for its acknowledgements has more packet ids. */
const MAX_WAITING = 65_535;

/** Those that go out when one batch has its numbers. */
interface Row {
  out: ByteWriter;
  batch: number;
  count: number;
  callOff(): void;
}

/** Keeps a connection's acknowledgements in order [MQTT-4.6.0-2] behind those of ordered messages that have no number yet. */
export class Acknowledgements {
  /** Undefined while none waits, which on most connections is always. */
  #rows: Fifo<Row> | undefined;
  #waiting = 0;

  constructor(
    private readonly writer: SocketWriter,
    private readonly ordered: OrderedRouting,
  ) {}

  /** Where to write one. If `stored`, it goes out no sooner than the open transaction is synced. */
  next(stored: boolean): ByteWriter {
    const last = this.#last;
    return last ? this.#join(last) : this.writer.acknowledgements(stored);
  }

  /** The same for one that waits until all ordered messages so far are committed. */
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

  /** The connection has closed. */
  discard(): void {
    for (const row of this.#rows ?? []) row.callOff();
    this.#rows = undefined;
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
    this.writer.acknowledgements(true).bytes(row.out.take());
  }
}
