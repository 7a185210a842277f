import type { ByteReader } from '../../../wire/bytes.ts';
import { SetupError } from '../../../wire/errors.ts';
import type { Stream } from '../../../wire/net/network.ts';
import type { Context } from '../../context.ts';
import type { Watch } from '../../heartbeat/timing-wheel.ts';
import type { FarLine } from './far-line.ts';
import type { Lane } from './lane.ts';
import { LaneLink } from './lane-link.ts';
import { type Beat, Down, readBytes, TALLIES, type Tallies, Up } from './records.ts';
import type { ShortCuts } from './short-cuts.ts';

const HUNG_MS = 5000;
/** A busy host may take long to start a process. */
const STARTING_MS = 30_000;
/** With this much waiting for a thread, what other threads send to its clients is dropped. */
const MAX_LINK_BYTES = 64 * 2 ** 20;

/** What runs a lane's thread: on a host, a process. */
export interface Worker {
  readonly pid: number | undefined;
  readonly link: Stream;
  /** Gives it a client's socket, of which nothing more is read here. False if that is of a kind that cannot leave. */
  handOver(line: number, stream: Stream): boolean;
  kill(): void;
}

/** `ended` is never called at once. */
export type Spawn = (lane: string, ended: (cause: string) => void) => Worker;

interface ThreadListener {
  find(number: number): Thread | undefined;
  /** `fault` is undefined if it was told to. */
  ended(thread: Thread, fault: string | undefined): void;
}

/** One of a lane's threads, as the main thread sees it. */
export class Thread {
  readonly worker: Worker;
  readonly link: LaneLink;
  readonly lines = new Map<number, FarLine>();
  readonly begunAtMs: number;
  /** Undefined while it starts. */
  beat: Beat | undefined;
  /** Since when it has been taking no new clients. */
  retiredAtMs: number | undefined;
  readonly #unflushed: FarLine[] = [];
  #silence: Watch;
  #ended = false;

  constructor(
    private readonly context: Context,
    readonly number: number,
    readonly lane: Lane,
    spawn: Spawn,
    private readonly shortCuts: ShortCuts,
    private readonly listener: ThreadListener,
  ) {
    this.begunAtMs = context.wheel.nowMs;
    this.#silence = this.#expectWithin(STARTING_MS);
    this.worker = spawn(lane.name, (cause) => this.end(cause));
    this.link = new LaneLink(context.clock, this.worker.link, {
      record: (kind, number, reader) => this.#record(kind, number, reader),
      flushing: () => {
        for (const line of this.#unflushed.splice(0)) line.flush();
      },
    });
    this.worker.link.on('data', (bytes) => this.#receive(bytes));
  }

  flushSoon(line: FarLine): void {
    this.#unflushed.push(line);
    this.link.flushSoon();
  }

  asked(line: FarLine, topic: string): void {
    if (!this.#ended) this.shortCuts.ask(line, topic);
  }

  count(tally: keyof Tallies, count: number): void {
    this.context.counters[tally] += count;
    this.lane.counters[tally] += count;
  }

  end(fault?: string): void {
    if (this.#ended) return;
    this.#ended = true;
    this.#silence.cancel();
    this.worker.kill();
    this.shortCuts.forget(this);
    this.listener.ended(this, fault);
    for (const pipe of this.link.pipes.values()) pipe.destroy();
    for (const line of this.lines.values()) line.lost();
  }

  #expectWithin(patienceMs: number): Watch {
    return this.context.wheel.watch(patienceMs, () => this.end(`it has not answered for ${patienceMs / 1000} s`));
  }

  #receive(bytes: Buffer): void {
    if (this.#ended) return;
    this.#silence.touch();
    try {
      this.link.receive(bytes);
    } catch (error) {
      if (error instanceof SetupError) throw error;
      this.end(`it has met a fault in Skerry: ${(error as Error).stack}`);
    }
  }

  #record(kind: number, number: number, reader: ByteReader): void {
    const line = this.lines.get(number);
    if (kind === Up.events) {
      const events = readBytes(reader);
      line?.receive(events);
    } else if (kind === Up.sent) {
      const [weight, backlogBytes] = [reader.varint(), reader.varint()];
      line?.sent(weight, backlogBytes);
    } else if (kind === Up.forward) this.#forward(this.listener.find(number), reader.varint(), readBytes(reader));
    else if (kind === Up.pipe) this.link.readPipe(reader);
    else if (kind === Up.arrived && line) line.arrived();
    else if (kind === Up.arrived) this.link.records.begin(Down.end, number);
    else this.#beaten(JSON.parse(reader.text()));
  }

  #forward(to: Thread | undefined, count: number, records: Buffer): void {
    if (to && to.link.backlogBytes > MAX_LINK_BYTES) to.count('dropped', count);
    else to?.link.records.append(records);
  }

  #beaten(beat: Beat): void {
    if (!this.beat) {
      this.#silence.cancel();
      this.#silence = this.#expectWithin(HUNG_MS);
    }
    this.beat = beat;
    for (const tally of TALLIES) this.count(tally, beat.tallies[tally]);
    this.link.records.begin(Down.echo, beat.atMs).varint(this.context.calendar.nowMs);
    this.shortCuts.heeded(this, beat.revoked);
    if (this.retiredAtMs !== undefined && this.lines.size + beat.sockets === 0) this.end();
  }
}
