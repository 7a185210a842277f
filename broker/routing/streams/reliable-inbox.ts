import type { Delivery } from '../../boundary.ts';
import type { Context } from '../../context.ts';
import type { Announce, Cursor, Notice, Position } from './notices.ts';
import type { Parcel, Stop } from './parcel.ts';
import { RepairPace } from './repair-pace.ts';
import { Sequencer } from './sequencer.ts';
import { trackOf } from './tracks.ts';

/** Cursors of finished streams are kept, in case the origin comes back from a backup. */
const KEPT_STREAMS = 64;
const ACKNOWLEDGE_MS = 500;

interface InboundStream {
  id: string;
  source: Source;
  /** It runs only while the origin lists the stream, and its earlier ones are finished. */
  sequencer: Sequencer;
  /** The highest number known to exist. */
  highest: number;
  pace: RepairPace;
}

interface Source {
  origin: string;
  cluster: string;
  streams: Map<string, InboundStream>;
  /** By track. */
  announced: Map<number, Announce['streams']>;
}

/**
 * The receiving end of QoS 1 and 2 streams. A cursor is saved in the transaction that fills the sessions' queues,
 * and whatever is missing after it is asked for: a gap, a lost tail and a day's outage alike.
 */
export class ReliableInbox {
  readonly #sources = new Map<string, Source>();
  readonly #unsaved = new Set<InboundStream>();
  /** Those that have not come as far as they are known to go. */
  readonly #gapped = new Set<InboundStream>();
  readonly #unacknowledged = new Set<Source>();
  /** The one whose messages were last delivered, and those that are to hear of that with the next commit. */
  #delivering: Source | undefined;
  readonly #hurried = new Set<Source>();
  #awaitingDisk = false;

  constructor(
    private readonly context: Context,
    private readonly deliver: Delivery['deliver'],
    private readonly notify: (notice: Notice) => void,
  ) {
    const saved = context.store.rows<Cursor>('SELECT * FROM cursors ORDER BY rowid');
    for (const { stream, origin, cluster, cursor } of saved) {
      Object.assign(this.#stream(this.#source(origin, cluster), stream).sequencer, { cursor, paused: false });
    }
  }

  /** Where this broker is in the streams that it follows. */
  get cursors(): Cursor[] {
    return [...this.#sources.values()].flatMap(({ origin, cluster, streams }) =>
      [...streams.values()]
        .filter(({ sequencer }) => !sequencer.paused && sequencer.cursor > 0)
        .map(({ id, sequencer }) => ({ stream: id, origin, cluster, cursor: sequencer.cursor })),
    );
  }

  /** For a broker that nothing is owed to, so that it is spared a backlog that is meant for others. */
  adopt(cursors: Cursor[]): void {
    for (const { stream: id, origin, cluster, cursor } of cursors) {
      if (origin === this.context.self.identity) continue;
      const stream = this.#stream(this.#source(origin, cluster), id);
      stream.sequencer.paused = false;
      this.#skipThrough(stream, cursor);
      // An origin that waits for this broker says so, and the others need not hear of it.
      this.#unacknowledged.delete(stream.source);
    }
  }

  hasReached({ origin, stream, last }: Position): boolean {
    return (this.#sources.get(origin)?.streams.get(stream)?.sequencer.cursor ?? 0) >= last;
  }

  receive(parcel: Parcel): void {
    const stream = this.#stream(this.#source(parcel.origin, parcel.originCluster), parcel.stream);
    const { sequencer, pace } = stream;
    const before = sequencer.cursor;
    const { nowMs } = this.context.calendar;
    const skewMs = nowMs - parcel.sentAtMs;
    for (const { stops, count, messages, ageMs } of parcel.runs) {
      const { first } = stops[0] as Stop;
      stream.highest = Math.max(stream.highest, first + count - 1);
      sequencer.accept({
        first,
        count,
        messages,
        skewMs,
        publishedAtMs: ageMs === undefined ? undefined : nowMs - ageMs,
      });
    }
    if (sequencer.cursor < stream.highest) this.#gapped.add(stream);
    if (sequencer.blocked) this.#resumeSoon();
    if (sequencer.cursor === before) return;
    for (const streams of stream.source.announced.values())
      if (streams.length > 1) this.#advance(stream.source, streams);
    if (!parcel.repair) pace.reset();
    else {
      pace.answered(this.context.wheel.nowMs);
      if (sequencer.cursor < stream.highest && !sequencer.blocked) this.#ask(stream);
    }
  }

  acknowledgeSoon(): void {
    if (this.#delivering && this.#unsaved.size > 0) this.#hurried.add(this.#delivering);
  }

  announced({ origin, from, streams, track = 0, others = [] }: Announce): void {
    const source = this.#source(origin, from);
    for (const known of source.announced.keys()) if (!others.includes(known)) source.announced.delete(known);
    source.announced.set(track, streams);
    for (const stream of source.streams.values()) {
      if (!lists(streams, stream) && !others.includes(trackOf(stream.id))) this.#shelve(stream);
    }
    for (const listed of source.announced.values()) this.#advance(source, listed);
    this.#acknowledge(source);
  }

  tick(): void {
    const { wheel } = this.context;
    // On a busy link announcements queue behind the messages, and the origin must still see that they arrive.
    if (wheel.strikes(ACKNOWLEDGE_MS)) for (const source of this.#unacknowledged) this.#acknowledge(source);
    for (const stream of this.#gapped) {
      const { sequencer, source, pace } = stream;
      const awaitsEarlier = sequencer.paused && [...source.announced.values()].some((listed) => lists(listed, stream));
      if (sequencer.cursor >= stream.highest || awaitsEarlier) {
        this.#gapped.delete(stream);
        pace.reset();
      } else if (sequencer.blocked) this.#resumeSoon();
      else if (pace.due(wheel.nowMs)) this.#ask(stream);
    }
  }

  /** Offers again what the disk had no room for, after each commit for as long as some of it is taken. */
  #resumeSoon(): void {
    if (this.#awaitingDisk) return;
    this.#awaitingDisk = true;
    const { clock, store } = this.context;
    const resume = (): void => {
      this.#awaitingDisk = false;
      for (const { sequencer, source } of [...this.#gapped].filter((stream) => stream.sequencer.blocked)) {
        const before = sequencer.cursor;
        sequencer.drain();
        for (const listed of source.announced.values()) this.#advance(source, listed);
        if (sequencer.blocked && sequencer.cursor > before) this.#resumeSoon();
      }
    };
    store.whenSynced(() => clock.defer(resume));
  }

  #acknowledge(source: Source): void {
    const { self, store } = this.context;
    const { origin, cluster: to, streams } = source;
    this.#unacknowledged.delete(source);
    const cursors = [...streams.values()]
      .filter(({ sequencer }) => !sequencer.paused)
      .map(({ id, sequencer }) => ({ stream: id, cursor: sequencer.cursor, brokers: [self.identity] }));
    store.whenSynced(() => this.notify({ type: 'acknowledge', from: self.cluster, to, origin, cursors }));
  }

  /** Opens the origin's streams in turn, each when the one before it is finished. */
  #advance(source: Source, streams: Announce['streams']): void {
    for (const [index, { stream: id, floor, last }] of streams.entries()) {
      const stream = this.#stream(source, id);
      const begun = stream.sequencer.cursor > 0;
      stream.sequencer.paused = false;
      // One that another follows is over. If more of it was heard of, the origin has gone back to a backup.
      stream.highest = index < streams.length - 1 ? last : Math.max(stream.highest, last);
      const skipped = this.#skipThrough(stream, floor);
      if (begun && skipped > 0) this.#missed(source, skipped);
      if (stream.sequencer.cursor < stream.highest) this.#gapped.add(stream);
      if (stream.sequencer.cursor < last) return;
    }
  }

  #missed({ cluster }: Source, count: number): void {
    const { counters, warnings } = this.context;
    counters.skipped += count;
    warnings.warn(`skipped ${cluster}`, `skipping ${count} messages that cluster ${cluster} no longer keeps`);
  }

  /** The origin has finished with this stream. A late parcel of it would be out of order now. */
  #shelve(stream: InboundStream): void {
    stream.sequencer.paused = true;
    stream.sequencer.discardEarly();
    stream.highest = stream.sequencer.cursor;
    // Another track's announcement may be older than this news, and would open it again.
    const { announced } = stream.source;
    for (const [track, listed] of announced) if (lists(listed, stream)) announced.delete(track);
    if (stream.source.streams.size <= KEPT_STREAMS) return;
    stream.source.streams.delete(stream.id);
    this.#unsaved.delete(stream);
    this.context.store.write('DELETE FROM cursors WHERE stream = ?', stream.id);
  }

  #skipThrough(stream: InboundStream, number: number): number {
    if (number > stream.sequencer.cursor) this.#saveSoon(stream);
    return stream.sequencer.skipThrough(number);
  }

  #ask({ id, source, sequencer, pace }: InboundStream): void {
    const { self, wheel } = this.context;
    pace.asked(wheel.nowMs);
    const route = { from: self.cluster, to: source.cluster, origin: source.origin };
    this.notify({ type: 'ask', ...route, stream: id, after: sequencer.cursor, bytes: pace.pageBytes });
  }

  #source(origin: string, cluster: string): Source {
    const source = this.#sources.get(origin) ?? { origin, cluster, streams: new Map(), announced: new Map() };
    this.#sources.set(origin, source);
    return source;
  }

  #stream(source: Source, id: string): InboundStream {
    const known = source.streams.get(id);
    if (known) return known;
    const sequencer = new Sequencer((messages, skewMs, skipping, publishedAtMs) => {
      // First, so that whatever waits for the open transaction waits for the cursor too.
      this.#saveSoon(stream);
      this.#delivering = source;
      return this.deliver(messages, skewMs, !skipping, publishedAtMs);
    });
    sequencer.paused = true;
    const stream: InboundStream = { id, source, sequencer, highest: 0, pace: new RepairPace() };
    source.streams.set(id, stream);
    return stream;
  }

  #saveSoon(stream: InboundStream): void {
    this.#unsaved.add(stream);
    this.#unacknowledged.add(stream.source);
    this.context.store.beforeCommit(this.#save);
  }

  readonly #save = (): void => {
    for (const { id, source, sequencer } of this.#unsaved) {
      this.context.store.write(
        'INSERT INTO cursors VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE SET cursor = excluded.cursor',
        ...[id, source.origin, source.cluster, sequencer.cursor],
      );
    }
    this.#unsaved.clear();
    for (const source of this.#hurried) this.#acknowledge(source);
    this.#hurried.clear();
  };
}

function lists(streams: Announce['streams'], { id }: InboundStream): boolean {
  return streams.some(({ stream }) => stream === id);
}
