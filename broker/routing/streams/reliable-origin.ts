import type { Context } from '../../context.ts';
import type { Message } from '../../message.ts';
import type { Directory } from '../tree/directory.ts';
import { Batch } from './batch.ts';
import type { Carrier } from './carrier.ts';
import { Log, type LoggedStream } from './log.ts';
import type { Acknowledge, Ask } from './notices.ts';
import { countMessages, newParcel, restrict } from './parcel.ts';
import type { Route } from './routes.ts';

const ANNOUNCE_MS = 500;
const MAX_REPAIR_BYTES = 4 * 2 ** 20;

/** The sending end of QoS 1 and 2 streams. It logs a message, then sends it, and answers for it until all have it. */
export class ReliableOrigin {
  readonly log: Log;
  readonly #batch = new Batch();

  constructor(
    private readonly context: Context,
    private readonly directory: Directory,
    private readonly carrier: Carrier,
  ) {
    this.log = new Log(context);
  }

  /** False if the message is refused. */
  publish(message: Message, route: Route): boolean {
    const { store, warnings } = this.context;
    if (store.failure !== undefined) return false;
    for (const cluster of route) {
      if (!this.log.isFull(cluster)) continue;
      warnings.warn(
        `full ${cluster}`,
        `the log for cluster ${cluster} is full: refusing its messages until it catches up`,
      );
      return false;
    }
    if (this.#batch.empty) store.beforeCommit(this.#append);
    this.#batch.add(message, route);
    if (this.#batch.full) this.#append();
    return true;
  }

  /** Frees what all have, and tells those who have not acknowledged how far the streams go. */
  tick(): void {
    if (this.context.wheel.nowMs % ANNOUNCE_MS !== 0) return;
    for (const [cluster, debt] of this.log.debts) {
      if (debt.bytes === 0) continue;
      const { present, holders } = this.directory.audience(cluster);
      for (const stream of debt.streams) {
        const through = storedByAll(stream, [...present, ...holders]);
        if (through > stream.floor) this.log.free(cluster, stream, through);
      }
      const unanswered = debt.streams.some(
        (stream) => Math.max(stream.floor, storedByAll(stream, present)) < stream.synced,
      );
      if (unanswered) this.#announce(cluster);
    }
  }

  acknowledged({ from, cursors }: Acknowledge): void {
    for (const { stream: id, cursor, brokers } of cursors) {
      const stream = this.log.find(from, id);
      for (const broker of brokers) stream?.cursors.set(broker, Math.max(cursor, stream.cursors.get(broker) ?? 0));
    }
  }

  asked({ from, stream: id, after, bytes }: Ask): void {
    // The announcement answers for numbers that have been freed, and for a stream that is over.
    this.#announce(from);
    const stream = this.log.find(from, id);
    const runs =
      stream && this.log.read(from, stream, Math.max(after, stream.floor), Math.min(bytes, MAX_REPAIR_BYTES));
    if (!runs?.length) return;
    const parcel = { ...newParcel(this.context, runs), stream: id, reliable: true, repair: true };
    this.context.counters.repaired += countMessages(parcel);
    this.carrier.send(parcel);
  }

  #announce(cluster: string): void {
    const { self } = this.context;
    const unfinished = this.log.debts.get(cluster)?.streams ?? [];
    const streams = unfinished.map(({ id, floor, synced }) => ({ stream: id, floor, last: synced }));
    this.carrier.notify({ type: 'announce', from: self.cluster, to: cluster, origin: self.identity, streams });
  }

  readonly #append = (): void => {
    if (this.#batch.empty) return;
    const parcel = { ...newParcel(this.context, this.#batch.take(this.log.number)), reliable: true };
    this.log.append(parcel, (begun) => {
      const reachable = (cluster: string): boolean => this.directory.reachable(cluster);
      for (const cluster of begun.filter(reachable)) this.#announce(cluster);
      this.carrier.send(restrict(parcel, reachable));
    });
  };
}

function storedByAll(stream: LoggedStream, brokers: string[]): number {
  return Math.min(stream.synced, ...brokers.map((broker) => stream.cursors.get(broker) ?? 0));
}
