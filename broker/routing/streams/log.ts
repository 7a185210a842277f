import type { Context } from '../../context.ts';
import { decodeParcel, encodeParcel, type Parcel, type Run, restrict, type Stop } from './parcel.ts';
import { streamId, type Tracks, trackOf } from './tracks.ts';

/** Beyond a cluster's quota, so much of it is shared out among the tracks, so that a flood fills only its own. */
const RESERVE = 1 / 4;

/** What one incarnation of this broker has numbered for one cluster, on one track. */
export class LoggedStream {
  readonly track: number;
  bytes = 0;
  /** The cluster is so far behind that new messages would only crowd out those that it asks for. */
  behind = false;
  /** The last number given, and the last that is on disk. Only those on disk are ever sent. */
  last: number;
  synced: number;
  /** What was synced at the last of the origin's slow beats, and at the one before. */
  due = 0;
  overdue = 0;
  /** How far each broker of that cluster has said that it has stored the stream. */
  readonly cursors = new Map<string, number>();

  constructor(
    readonly id: string,
    /** Numbers up to this one have been freed. */
    public floor = 0,
    last = 0,
  ) {
    this.last = this.synced = last;
    this.track = trackOf(id);
  }
}

/** All that is owed to one cluster. */
export interface Debt {
  /** Oldest first. */
  streams: LoggedStream[];
  bytes: number;
  /** When it began, or last shrank. */
  movedAtMs: number;
  /** As last seen. */
  absentHolders: string[];
}

/** The origin's log: each QoS 1 or 2 message, once, until every cluster that it is owed to has stored it. */
export class Log {
  readonly debts = new Map<string, Debt>();
  #lastEntry: number;
  /** The part of each cluster's stream that the next entry holds. */
  readonly #numbered = new Map<string, { stream: LoggedStream; first: number; bytes: number }>();

  constructor(
    private readonly context: Context,
    private readonly tracks: Tracks,
  ) {
    const { store } = context;
    this.#lastEntry = store.row<{ entry: number | null }>('SELECT max(entry) AS entry FROM log')?.entry ?? 0;
    const unfinished = store.rows<{ cluster: string; stream: string; first: number; last: number; bytes: number }>(
      `SELECT cluster, stream, min(first) AS first, max(last) AS last, sum(bytes) AS bytes FROM debts
       GROUP BY cluster, stream ORDER BY min(entry)`,
    );
    for (const { cluster, stream, first, last, bytes } of unfinished) {
      const debt = this.#debt(cluster);
      debt.streams.push(Object.assign(new LoggedStream(stream, first - 1, last), { bytes }));
      debt.bytes += bytes;
    }
  }

  find(cluster: string, id: string): LoggedStream | undefined {
    return this.debts.get(cluster)?.streams.find((stream) => stream.id === id);
  }

  /** This incarnation's, on a track that is in use. */
  current(cluster: string, track: number): LoggedStream {
    const id = streamId(this.context.self.incarnation, track);
    const known = this.find(cluster, id);
    if (known) return known;
    const stream = new LoggedStream(id);
    this.#debt(cluster).streams.push(stream);
    return stream;
  }

  /** The unfinished streams that a track's current one follows, and then that one. */
  succession(cluster: string, track: number): LoggedStream[] {
    const current = this.current(cluster, track);
    const precedes = (stream: LoggedStream): boolean =>
      stream !== current && stream.floor < stream.last && this.tracks.follows(track, stream.track);
    return [...this.#debt(cluster).streams.filter(precedes), current];
  }

  /** For all clusters. */
  bytesOn(counts: (track: number) => boolean): number {
    return [...this.debts.values()].reduce((sum, debt) => sum + bytesOn(debt, counts), 0);
  }

  isFull(cluster: string, track: number): boolean {
    const { limits, store } = this.context;
    const debt = this.debts.get(cluster);
    // What is spare shrinks as the log grows, so no number of absent clusters can take all of it.
    const quotaBytes = limits.maxLogBytes ?? store.spareBytes;
    if ((debt?.bytes ?? 0) < quotaBytes) return false;
    const { length } = this.tracks.numbers;
    if (!debt || length === 1 || debt.bytes >= (1 + RESERVE) * quotaBytes) return true;
    return bytesOn(debt, (other) => other === track) >= (RESERVE * quotaBytes) / length;
  }

  number(cluster: string, track: number, count: number, bytes: number): Stop {
    const stream = this.current(cluster, track);
    const part = this.#numbered.get(cluster) ?? { stream, first: stream.last + 1, bytes: 0 };
    this.#numbered.set(cluster, part);
    part.bytes += bytes;
    stream.last += count;
    return { cluster, span: 0, first: stream.last - count + 1, doubtful: 0, newestSerial: 0 };
  }

  /**
   * Writes a parcel of all that was numbered since the last one, and gives its entry. `synced` gets the clusters whose
   * stream it begins.
   */
  append(parcel: Parcel, synced: (begun: string[]) => void): number {
    const { store } = this.context;
    const entry = ++this.#lastEntry;
    store.write('INSERT INTO log VALUES (?, ?)', entry, encodeParcel(parcel));
    const parts = [...this.#numbered].map(([cluster, { stream, first, bytes }]) => {
      const debt = this.#debt(cluster);
      if (debt.bytes === 0) debt.movedAtMs = this.context.wheel.nowMs;
      debt.bytes += bytes;
      stream.bytes += bytes;
      store.write('INSERT INTO debts VALUES (?, ?, ?, ?, ?, ?)', cluster, stream.id, stream.last, first, bytes, entry);
      return { cluster, stream, first, last: stream.last };
    });
    this.#numbered.clear();
    store.whenSynced(() => {
      for (const { stream, last } of parts) stream.synced = last;
      synced(parts.filter(({ first }) => first === 1).map(({ cluster }) => cluster));
    });
    return entry;
  }

  /** About so many bytes of what follows a number, and at least one run if there is any. */
  read(cluster: string, stream: LoggedStream, after: number, bytes: number): Run[] {
    const rows = this.context.store.rows<{ parcel: Buffer }>(
      `SELECT parcel FROM debts JOIN log USING (entry)
       WHERE cluster = ? AND stream = ? AND last > ? AND last <= ? ORDER BY last`,
      cluster,
      stream.id,
      after,
      stream.synced,
    );
    const runs: Run[] = [];
    let roomBytes = bytes;
    for (const row of rows) {
      const parcel = restrict(decodeParcel(row.parcel), (stop) => stop.cluster === cluster);
      const ageMs = Math.max(0, this.context.calendar.nowMs - parcel.sentAtMs);
      for (const run of parcel.runs) {
        if ((run.stops[0] as Stop).first + run.count - 1 <= after) continue;
        runs.push({ ...run, ageMs });
        roomBytes -= run.messages.length;
        if (roomBytes <= 0) return runs;
      }
    }
    return runs;
  }

  /** Frees so many of the entries of a stream that end at or before a number. Gives the count of messages. */
  free(cluster: string, stream: LoggedStream, through: number, entries: number): number {
    const { store } = this.context;
    const debt = this.#debt(cluster);
    const freed = store.row<{ bytes: number | null; last: number }>(
      `SELECT sum(bytes) AS bytes, max(last) AS last FROM (
         SELECT bytes, last FROM debts WHERE cluster = ? AND stream = ? AND last > ? AND last <= ?
         ORDER BY last LIMIT +?
       )`,
      cluster,
      stream.id,
      stream.floor,
      through,
      entries,
    );
    if (!freed?.bytes) return 0;
    store.write('DELETE FROM debts WHERE cluster = ? AND stream = ? AND last <= ?', cluster, stream.id, freed.last);
    debt.bytes -= freed.bytes;
    stream.bytes -= freed.bytes;
    debt.movedAtMs = this.context.wheel.nowMs;
    const count = freed.last - stream.floor;
    stream.floor = freed.last;
    if (stream.floor === stream.last) debt.streams = debt.streams.filter((other) => !this.#isOver(other));
    return count;
  }

  #isOver({ id, track, floor, last }: LoggedStream): boolean {
    return floor === last && id !== streamId(this.context.self.incarnation, this.tracks.resolve(track));
  }

  #debt(cluster: string): Debt {
    const known = this.debts.get(cluster);
    if (known) return known;
    const debt = { streams: [], bytes: 0, movedAtMs: 0, absentHolders: [] };
    this.debts.set(cluster, debt);
    return debt;
  }
}

function bytesOn({ streams }: Debt, counts: (track: number) => boolean): number {
  return streams.reduce((sum, stream) => sum + (counts(stream.track) ? stream.bytes : 0), 0);
}
