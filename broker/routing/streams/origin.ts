import { oncePerTurn } from '../../../wire/clock.ts';
import type { Outcome } from '../../boundary.ts';
import type { Context } from '../../context.ts';
import type { Message } from '../../message.ts';
import type { Tables } from '../tables/tables.ts';
import type { Directory } from '../tree/directory.ts';
import { Batch } from './batch.ts';
import type { Carrier } from './carrier.ts';
import { type Debt, Log, type LoggedStream } from './log.ts';
import type { Acknowledge, Ask } from './notices.ts';
import { countMessages, MAX_HOPS, type Parcel, type Run, restrict, type Stop } from './parcel.ts';
import { Routes } from './routes.ts';

const ANNOUNCE_MS = 500;
/** After a relayed QoS 0 message, receivers are told for this long that it may yet be under way. */
const SCATTERED_MS = 10_000;
const MAX_REPAIR_BYTES = 4 * 2 ** 20;

/** A QoS 0 stream. The marks are of the directory, when the last number was given. */
interface FleetingStream {
  last: number;
  doubtful: number;
  disruptions: number;
  header: object | undefined;
}

/** The sending end of this broker's streams: it numbers what clients publish, logs it, sends it and repairs. */
export class Origin {
  readonly log: Log;
  readonly #routes: Routes;
  readonly #reliable = new Batch();
  readonly #fleeting = new Batch();
  readonly #fleetingStreams = new Map<string, FleetingStream>();
  #relayedAtMs = Number.NEGATIVE_INFINITY;
  readonly #sendFleetingSoon: () => void;

  constructor(
    private readonly context: Context,
    tables: Tables,
    private readonly directory: Directory,
    private readonly carrier: Carrier,
  ) {
    this.log = new Log(context);
    this.#routes = new Routes(context, tables, directory);
    this.#sendFleetingSoon = oncePerTurn(context.clock, () => this.#sendFleeting());
  }

  publish(message: Message): Outcome {
    const route = this.#routes.of(message.topic, message.qos > 0);
    if (route.length === 0) return 'unwanted';
    if (message.qos === 0) {
      this.#fleeting.add(message, route);
      if (this.#fleeting.full) this.#sendFleeting();
      else this.#sendFleetingSoon();
      return 'sent';
    }
    const { store, warnings } = this.context;
    if (store.failure !== undefined) return 'refused';
    for (const cluster of route) {
      if (!this.log.isFull(cluster)) continue;
      warnings.warn(
        `full ${cluster}`,
        `the log for cluster ${cluster} is full: refusing its messages until it catches up`,
      );
      return 'refused';
    }
    if (this.#reliable.empty) store.beforeCommit(this.#logReliable);
    this.#reliable.add(message, route);
    if (this.#reliable.full) this.#logReliable();
    return 'stored';
  }

  tick(): void {
    if (this.context.wheel.nowMs % ANNOUNCE_MS === 0) this.chase();
  }

  /** Frees what all have, and tells those who have not acknowledged how far the streams go. */
  chase(): void {
    for (const [cluster, debt] of this.log.debts) {
      if (debt.bytes === 0) continue;
      const { present, holders } = this.directory.audience(cluster);
      const lowest = (stream: LoggedStream, brokers: string[]): number =>
        Math.min(stream.synced, ...brokers.map((broker) => stream.cursors.get(broker) ?? 0));
      for (const stream of debt.streams) {
        const through = lowest(stream, [...present, ...holders]);
        if (through > stream.floor) this.log.free(cluster, stream, through);
      }
      const unanswered = (stream: LoggedStream): boolean =>
        stream.floor < stream.synced && lowest(stream, present) < stream.synced;
      if (debt.streams.some(unanswered)) this.#announce(cluster, debt);
    }
  }

  acknowledged({ from, cursors }: Acknowledge): void {
    for (const { stream: id, cursor, brokers } of cursors) {
      const stream = this.log.debts.get(from)?.streams.find((known) => known.id === id);
      for (const broker of brokers) stream?.cursors.set(broker, Math.max(cursor, stream.cursors.get(broker) ?? 0));
    }
  }

  asked({ from, stream: id, after, bytes }: Ask): void {
    const debt = this.log.debts.get(from);
    const stream = debt?.streams.find((known) => known.id === id);
    // The announcement answers for numbers that have been freed, and for a stream that is over.
    this.#announce(from, debt);
    const runs =
      stream && this.log.read(from, stream, Math.max(after, stream.floor), Math.min(bytes, MAX_REPAIR_BYTES));
    if (!runs?.length) return;
    const parcel = { ...this.#parcel(runs, true), stream: id, repair: true };
    this.context.counters.repaired += countMessages(parcel);
    this.carrier.send(parcel);
  }

  #announce(cluster: string, debt: Debt | undefined): void {
    const { self } = this.context;
    const streams = (debt?.streams ?? []).map(({ id, floor, synced }) => ({ stream: id, floor, last: synced }));
    this.carrier.notify({ type: 'announce', from: self.cluster, to: cluster, origin: self.identity, streams });
  }

  readonly #logReliable = (): void => {
    if (this.#reliable.empty) return;
    const parcel = this.#parcel(this.#reliable.take(this.log.number), true);
    this.log.append(parcel, (begun) => {
      const reachable = (cluster: string): boolean => this.directory.reachable(cluster);
      for (const cluster of begun.filter(reachable)) this.#announce(cluster, this.log.debts.get(cluster));
      this.carrier.send(restrict(parcel, reachable));
    });
  };

  #sendFleeting(): void {
    if (this.#fleeting.empty) return;
    const { limits, self, wheel } = this.context;
    const runs = this.#fleeting.take((cluster, count) => this.#numberFleeting(cluster, count));
    const relayed = runs.some(({ stops }) => stops.length - Number(stops[0]?.cluster === self.cluster) > limits.fanOut);
    if (relayed) this.#relayedAtMs = wheel.nowMs;
    this.carrier.send({ ...this.#parcel(runs, false), scattered: wheel.nowMs - this.#relayedAtMs < SCATTERED_MS });
  }

  #numberFleeting(cluster: string, count: number): Stop {
    const { disruptions } = this.directory;
    const header = this.directory.current(cluster)?.header;
    const stream = this.#fleetingStreams.get(cluster) ?? { last: 0, doubtful: 0, disruptions, header };
    this.#fleetingStreams.set(cluster, stream);
    // A new header may mean a new member, which has missed all so far.
    if (stream.disruptions !== disruptions || stream.header !== header) {
      Object.assign(stream, { doubtful: stream.last, disruptions, header });
    }
    stream.last += count;
    return { cluster, first: stream.last - count + 1, doubtful: stream.doubtful };
  }

  #parcel(runs: Run[], reliable: boolean): Parcel {
    const { self, limits } = this.context;
    return {
      stream: self.incarnation,
      origin: self.identity,
      originCluster: self.cluster,
      reliable,
      repair: false,
      scattered: false,
      fanOut: limits.fanOut,
      hopsLeft: MAX_HOPS,
      runs,
    };
  }
}
