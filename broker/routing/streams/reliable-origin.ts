import { ByteWriter, NO_BYTES } from '../../../wire/bytes.ts';
import type { Obstacle } from '../../boundary.ts';
import type { Context } from '../../context.ts';
import { eachMessage, Message } from '../../message.ts';
import { excerptEnd } from '../../postmark.ts';
import type { Creditors, Directory } from '../tree/directory.ts';
import { Batch } from './batch.ts';
import type { Carrier } from './carrier.ts';
import { type Debt, Log, type LoggedStream } from './log.ts';
import { isServiceLot, LoggedPicks } from './logged-picks.ts';
import type { Acknowledge, Ask, Position } from './notices.ts';
import { countMessages, newParcel, type Run, restrict, type Stop } from './parcel.ts';
import type { Route } from './routes.ts';
import { streamId, type Tracks, trackOf } from './tracks.ts';

const ANNOUNCE_MS = 500;
const MAX_REPAIR_BYTES = 4 * 2 ** 20;
/** More would not fit the receivers' buffers. */
const BEHIND_BYTES = 24 * 2 ** 20;
/** So that giving up a day's backlog does not hold up the disk. */
const FREED_PER_TICK = 20_000;
/** Brokers without QoS 1 or 2 interest may still want a repair, and are waited for once or twice this long. */
const PATIENCE_MS = 10_000;
const STANDSTILL_MS = 2000;

/** The sending end of QoS 1 and 2 streams. It logs a message, then sends it, and answers for it until all have it. */
export class ReliableOrigin {
  readonly log: Log;
  readonly picks: LoggedPicks;
  readonly #batch = new Batch();

  constructor(
    private readonly context: Context,
    private readonly directory: Directory,
    private readonly carrier: Carrier,
    private readonly tracks: Tracks,
  ) {
    this.log = new Log(context, tracks);
    this.picks = new LoggedPicks(context, this.log, this.flush);
  }

  obstacle(message: Message, route: Route): Obstacle | undefined {
    if (this.context.store.spareBytes < message.bytes) return 'refused';
    const track = this.tracks.resolve(message.track);
    for (const cluster of route) {
      const obstacle = this.log.isFull(cluster, track) ? this.#makeRoom(cluster, track) : undefined;
      if (obstacle) return obstacle;
    }
    return undefined;
  }

  publish(message: Message, route: Route): void {
    const batch = this.#batch;
    const track = this.tracks.resolve(message.track);
    if (track !== batch.track) this.flush();
    batch.track = track;
    for (const pick of message.picks) if (pick.broker !== this.context.self.identity) this.picks.note(pick, track);
    if (batch.empty) this.context.store.beforeCommit(this.flush);
    batch.add(message, route);
    if (batch.full) this.flush();
  }

  /** Numbers and logs what has been published. It is sent once that is synced. */
  readonly flush = (): void => {
    if (this.#batch.empty) return;
    const { context, log, directory } = this;
    const { track } = this.#batch;
    const runs = this.#batch.take((cluster, count, bytes) => log.number(cluster, track, count, bytes));
    const stream = streamId(context.self.incarnation, track);
    const parcel = { ...newParcel(context, runs), stream, reliable: true };
    const entry = log.append(parcel, (begun) => {
      const reachable = (cluster: string): boolean => directory.reachable(cluster);
      for (const cluster of begun.filter(reachable)) this.#announce(cluster, this.tracks.resolve(track));
      this.carrier.send(restrict(parcel, ({ cluster }) => reachable(cluster) && !log.find(cluster, stream)?.behind));
    });
    this.picks.appended(entry, parcel);
  };

  owes(cluster: string): boolean {
    return !this.#batch.empty || (this.log.debts.get(cluster)?.bytes ?? 0) > 0;
  }

  /** Nothing if that cluster has stored all. */
  position(cluster: string): Position[] {
    this.flush();
    const origin = this.context.self.identity;
    const unfinished = this.log.debts.get(cluster)?.streams.filter(({ floor, last }) => last > floor) ?? [];
    const latest = new Map(unfinished.map((stream) => [stream.track, stream]));
    return Array.from(latest.values(), ({ id, last }) => ({ origin, cluster, stream: id, reliable: true, last }));
  }

  /** Frees what all have, and tells those who have not acknowledged how far the streams go. */
  tick(): void {
    if (!this.context.wheel.strikes(ANNOUNCE_MS)) return;
    this.picks.settle();
    // These are waited for, whatever their interest is now. Services have no hold, so theirs count even while away.
    const picked = new Set(this.picks.all.map(({ broker }) => broker));
    const served = this.picks.all.filter(isServiceLot);
    for (const [cluster, debt] of this.log.debts) {
      if (debt.bytes === 0) continue;
      const creditors = this.directory.creditors(cluster);
      const { present, holders } = creditors;
      this.#countGivenUp(debt, creditors);
      const serving = served.filter((lot) => lot.cluster === cluster).map(({ broker }) => broker);
      const awaited = [...holders, ...serving, ...present.filter((broker) => picked.has(broker))];
      for (const stream of debt.streams) {
        const through = Math.min(storedByAll(stream, awaited), Math.max(storedByAll(stream, present), stream.overdue));
        if (this.context.wheel.strikes(PATIENCE_MS)) [stream.overdue, stream.due] = [stream.due, stream.synced];
        if (through > stream.floor) this.log.free(cluster, stream, through, FREED_PER_TICK);
      }
      for (const track of this.tracks.numbers) this.#followUp(cluster, track, present);
    }
  }

  acknowledged({ from, cursors }: Acknowledge): void {
    for (const { stream: id, cursor, brokers } of cursors) {
      const stream = this.log.find(from, id);
      for (const broker of brokers) stream?.cursors.set(broker, Math.max(cursor, stream.cursors.get(broker) ?? 0));
    }
  }

  asked({ from, stream: id, after, bytes }: Ask): void {
    const track = this.tracks.resolve(trackOf(id));
    // The announcement answers for numbers that have been freed, and for a stream that is over.
    this.#announce(from, track);
    const stream = this.log.find(from, id);
    if (!stream) return;
    const runs = this.log.read(from, stream, Math.max(after, stream.floor), Math.min(bytes, MAX_REPAIR_BYTES));
    const last = runs.at(-1);
    if (!last) return;
    const current = this.log.current(from, track);
    const caughtUp = stream === current && (last.stops[0] as Stop).first + last.count > stream.synced;
    const longBehind = after < stream.overdue && after >= Math.max(...stream.cursors.values());
    current.behind = !caughtUp && (current.behind || longBehind);

    const lightened = runs.map((run) => this.#lighten(run));
    const parcel = { ...newParcel(this.context, lightened), stream: id, reliable: true, repair: true };
    this.context.counters.repaired += countMessages(parcel);
    this.carrier.send(parcel);
  }

  /** An expired message keeps its number, and crosses the link without its content. */
  #lighten(run: Run): Run {
    const { calendar, topics } = this.context;
    const { nowMs } = calendar;
    const out = new ByteWriter();
    for (const message of eachMessage(run.messages, topics)) {
      (message.hasExpired(nowMs) ? huskOf(message) : message).write(out, message.qos);
    }
    return { ...run, messages: out.take() };
  }

  /** While a full log still drains, its publishers are slowed to that pace. Once it stands, they are refused. */
  #makeRoom(cluster: string, track: number): Obstacle | undefined {
    const { limits, store, warnings, wheel } = this.context;
    const debt = this.log.debts.get(cluster) as Debt;
    if (limits.whenLogFull === 'drop-oldest') {
      warnings.warn(`full ${cluster}`, `the log for cluster ${cluster} is full: dropping its oldest messages`);
      for (let before = 0; this.log.isFull(cluster, track) && before !== debt.bytes; ) {
        const [oldest] = this.log.succession(cluster, track) as [LoggedStream];
        before = debt.bytes;
        this.context.counters.expired += this.log.free(cluster, oldest, oldest.synced, 1);
      }
      return this.log.isFull(cluster, track) ? 'deferred' : undefined;
    }
    if (this.directory.reachable(cluster) && wheel.nowMs - debt.movedAtMs < STANDSTILL_MS) return 'deferred';
    warnings.warn(
      `full ${cluster}`,
      `the log for cluster ${cluster} is full: refusing its messages until it catches up, or there is more room in ${store.file}`,
    );
    return 'refused';
  }

  /** A holder that drops off the list while it is absent has expired or been forgotten. */
  #countGivenUp(debt: Debt, { present, holders, absent }: Creditors): void {
    const givenUp = debt.absentHolders.filter((broker) => !present.includes(broker) && !holders.includes(broker));
    debt.absentHolders = absent;
    for (const stream of debt.streams) {
      this.context.counters.expired += stream.synced - Math.max(stream.floor, storedByAll(stream, givenUp));
    }
  }

  #followUp(cluster: string, track: number, present: string[]): void {
    const streams = this.log.succession(cluster, track);
    const current = streams.at(-1) as LoggedStream;
    current.behind = unreadBytes(streams, present) > (current.behind ? 0 : BEHIND_BYTES);
    const unanswered = (stream: LoggedStream): boolean =>
      Math.max(stream.floor, storedByAll(stream, present)) < stream.synced;
    if (streams.some(unanswered)) this.#announce(cluster, track);
  }

  #announce(cluster: string, track: number): void {
    const { cluster: from, identity: origin } = this.context.self;
    const succession = this.log.succession(cluster, track);
    // Receivers would begin the next stream too soon, if they were told an end that is not the last.
    const growing = succession.findIndex(({ synced, last }) => synced < last);
    const streams = succession
      .slice(0, growing < 0 ? undefined : growing + 1)
      .map(({ id, floor, synced }) => ({ stream: id, floor, last: synced }));
    const known = [...this.tracks.numbers, ...(this.log.debts.get(cluster) as Debt).streams.map(({ track }) => track)];
    const others = [...new Set(known)].filter((other) => !this.tracks.follows(track, other));
    this.carrier.notify({ type: 'announce', from, to: cluster, origin, streams, ...(track > 0 && { track, others }) });
  }
}

/** One for a service keeps what the notice to its sender needs. */
function huskOf(message: Message): Message {
  const { topic, expiresAtMs, stamp, postmark } = message;
  if (postmark) return Object.assign(message.copy(), { end: excerptEnd(message) });
  return Object.assign(Message.of(topic, NO_BYTES), { expiresAtMs, stamp });
}

function storedByAll(stream: LoggedStream, brokers: string[]): number {
  return Math.min(stream.synced, ...brokers.map((broker) => stream.cursors.get(broker) ?? 0));
}

/** About how much of these streams not even the fastest of these brokers has. */
function unreadBytes(streams: LoggedStream[], brokers: string[]): number {
  let sum = 0;
  for (const { floor, last, cursors, bytes } of streams) {
    const unread = last - Math.max(floor, ...brokers.map((broker) => cursors.get(broker) ?? 0));
    if (unread > 0) sum += (bytes * unread) / (last - floor);
  }
  return sum;
}
