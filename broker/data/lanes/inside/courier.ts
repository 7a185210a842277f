import type { ByteReader } from '../../../../wire/bytes.ts';
import { oncePerTurn } from '../../../../wire/clock.ts';
import type { Message } from '../../../message.ts';
import type { LineContext } from '../../mqtt/socket-line.ts';
import type { LaneLink } from '../lane-link.ts';
import { DIRECT, LEASE_MS, Records, Up, writeBytes } from '../records.ts';
import type { Reporter } from './reporter.ts';

/** With this much waiting for the main thread, messages go the long way, where their publishers are slowed. */
const CONGESTED_BYTES = 2 ** 20;
const FULL_BAG_BYTES = 60 * 2 ** 10;
const ASKS_PER_TICK = 1024;
const ASK_AGAIN_MS = 1000;
const MAX_TOPIC_CHARACTERS = 256;
/** One read may hold thousands of messages for thousands of subscribers, and a thread that is silent counts as hung. */
const DELIVERIES_PER_TURN = 50_000;

/** What is on its way to the lines of another thread. */
interface Bag {
  thread: number;
  records: Records;
  count: number;
}

/** A topic's subscribers. The bag is undefined for those in this thread. */
export type ShortCut = { line: number; bag: Bag | undefined }[];

/** Keeps the short cuts that the main thread has given this one, and delivers by them. */
export class Courier {
  /** This thread's number. */
  thread = 0;
  /** The time of the last beat that was echoed. */
  leasedAtMs = Number.NEGATIVE_INFINITY;
  #shortCuts = new WeakMap<Reporter, Map<string, ShortCut>>();
  #asked = new Map<Reporter, Set<string>>();
  #asks = 0;
  readonly #bags = new Map<number, Bag>();
  #deliveries = 0;
  readonly #waiting = new Set<Reporter>();
  readonly #renewSoon: () => void;

  constructor(
    private readonly context: LineContext,
    private readonly link: LaneLink,
    private readonly reporters: Map<number, Reporter>,
  ) {
    this.#renewSoon = oncePerTurn(context.clock, () => this.#renew());
  }

  /** Whether short cuts may be taken with the bytes that have been read by now. */
  get open(): boolean {
    return this.context.clock.nowMs() < this.leasedAtMs + LEASE_MS && this.link.backlogBytes < CONGESTED_BYTES;
  }

  find(from: Reporter, topic: string): ShortCut | undefined {
    return this.#shortCuts.get(from)?.get(topic);
  }

  mayAsk(from: Reporter, topic: string): boolean {
    const asked = this.#asked.get(from);
    if (this.#asks >= ASKS_PER_TICK || asked?.has(topic) || topic.length > MAX_TOPIC_CHARACTERS) return false;
    this.#asks++;
    this.#asked.set(from, (asked ?? new Set<string>()).add(topic));
    return true;
  }

  learn(from: Reporter | undefined, reader: ByteReader): void {
    const topic = reader.text();
    const shortCut = Array.from({ length: reader.varint() }, () => ({
      bag: this.#bagFor(reader.varint()),
      line: reader.varint(),
    }));
    if (from) this.#shortCuts.set(from, (this.#shortCuts.get(from) ?? new Map()).set(topic, shortCut));
  }

  forget(): void {
    this.flush();
    this.#bags.clear();
    this.#shortCuts = new WeakMap();
    this.#asked = new Map();
  }

  /** False if this turn has had its deliveries. `from` is then told to go on in a later one. */
  carry(from: Reporter, message: Message, shortCut: ShortCut): boolean {
    if (this.#deliveries >= DELIVERIES_PER_TURN) {
      this.#waiting.add(from);
      this.#renewSoon();
      return false;
    }
    this.#deliveries += shortCut.length;
    this.context.counters.published++;
    for (const { line, bag } of shortCut) {
      if (bag) this.#pack(bag, line, message);
      else this.reporters.get(line)?.line.send(message, 0, 0, false);
    }
    return true;
  }

  flush(): void {
    for (const bag of this.#bags.values()) if (bag.count > 0) this.#post(bag);
  }

  tick(): void {
    this.#asks = 0;
    if (this.context.wheel.strikes(ASK_AGAIN_MS)) this.#asked = new Map();
  }

  #renew(): void {
    this.#deliveries = 0;
    for (const reporter of this.#waiting) {
      if (this.#deliveries >= DELIVERIES_PER_TURN) break;
      this.#waiting.delete(reporter);
      reporter.goOn();
    }
    if (this.#waiting.size > 0) this.#renewSoon();
  }

  #bagFor(thread: number): Bag | undefined {
    if (thread === this.thread) return undefined;
    const bag = this.#bags.get(thread) ?? { thread, records: new Records(), count: 0 };
    this.#bags.set(thread, bag);
    return bag;
  }

  #pack(bag: Bag, line: number, message: Message): void {
    bag.records.send(line, message, DIRECT, 0);
    if (bag.count++ === 0) this.link.flushSoon();
    if (bag.records.out.length >= FULL_BAG_BYTES + message.bytes) this.#post(bag);
  }

  #post(bag: Bag): void {
    const out = this.link.records.begin(Up.forward, bag.thread);
    out.varint(bag.count);
    writeBytes(out, bag.records.take());
    bag.count = 0;
  }
}
