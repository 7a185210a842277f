import { RepairPace } from '../streams/repair-pace.ts';
import type { LetterOf } from './letters.ts';
import type { Parts } from './parts.ts';
import { distinct, type Voter } from './ring.ts';

const MAX_PAGE_BYTES = 4 * 2 ** 20;
/** A source that is silent for so long is left for the next, which gets twice the time. */
const SILENCE_MS = 2000;
/** A broker that has had a gap for so long, or has one so wide, would hold up a ring. */
const LAG_MS = 1000;
const LAG_NUMBERS = 4096;

/** An entry that is needed before it is committed, and who has it. */
export interface Need {
  number: number;
  source: Voter | undefined;
}

/** Asks for what this broker lacks of the sequence, a page at a time, and answers those who ask. */
export class CatchUp {
  readonly #pace = new RepairPace();
  #gapSinceMs: number | undefined;
  /** Since the last progress: those who had nothing or said nothing. */
  readonly #tried = new Set<string>();
  #asking: { source: Voter; after: number; sinceMs: number } | undefined;
  #silenceMs = SILENCE_MS;
  #exhausted = false;

  constructor(
    private readonly parts: Parts,
    private readonly need: () => Need,
  ) {}

  get lagging(): boolean {
    const { context, sequence } = this.parts;
    const missing = sequence.committed - sequence.log.cursor;
    return (
      missing > LAG_NUMBERS ||
      (missing > 0 && context.wheel.nowMs - (this.#gapSinceMs ?? Number.POSITIVE_INFINITY) > LAG_MS)
    );
  }

  /** Nobody in reach has what comes next. */
  get stuck(): boolean {
    return this.#exhausted && this.lagging;
  }

  answer({ from, after, bytes }: LetterOf<'ask'>): void {
    const { context, courier, sequence } = this.parts;
    const entries = sequence.log.read(after, Math.min(bytes, MAX_PAGE_BYTES));
    context.counters.repaired += entries.reduce((sum, { count }) => sum + count, 0);
    if (entries.length === 0) courier.tell(from, { type: 'none', after });
    else courier.ship([from.cluster], { type: 'page', written: sequence.log.state.epoch }, entries);
  }

  /** It goes to the whole cluster, whose members often lack the same. */
  page({ attachment, written, committed }: LetterOf<'page'>): void {
    const { context, sequence } = this.parts;
    if (!sequence.log.state.placed) return;
    const before = sequence.reach;
    sequence.receive(attachment, written, committed);
    if (sequence.reach === before) return;
    this.#pace.answered(context.wheel.nowMs);
    this.#tried.clear();
    this.#silenceMs = SILENCE_MS;
    this.#exhausted = false;
    if (this.#asking) context.store.whenSynced(() => this.askNow());
  }

  none({ from, after }: LetterOf<'none'>): void {
    if (after !== this.#asking?.after || from.identity !== this.#asking.source.identity) return;
    this.#tried.add(from.identity);
    if (this.#untried().length > 0) this.askNow();
    else this.#exhausted = true;
  }

  /** The log has moved. */
  advanced(): void {
    const { log, committed } = this.parts.sequence;
    if (log.cursor >= committed) this.#gapSinceMs = undefined;
  }

  tick(): void {
    const { context, sequence } = this.parts;
    const { nowMs } = context.wheel;
    if (sequence.log.cursor < sequence.committed) this.#gapSinceMs ??= nowMs;
    if (this.#gap() === undefined) this.#rest();
    else if (this.#pace.due(nowMs)) this.askNow();
  }

  askNow(): void {
    const { context, courier } = this.parts;
    const { nowMs } = context.wheel;
    const after = this.#gap();
    if (after === undefined) return;
    const asking = this.#asking?.after === after ? this.#asking : undefined;
    if (asking && nowMs - asking.sinceMs >= this.#silenceMs) {
      this.#tried.add(asking.source.identity);
      this.#silenceMs = Math.min(2 * this.#silenceMs, 8 * SILENCE_MS);
    }
    if (this.#untried().length === 0) this.#tried.clear();
    const [source] = this.#untried();
    this.#exhausted ||= !source;
    if (!source) return;
    this.#asking = source.identity === asking?.source.identity ? asking : { source, after, sinceMs: nowMs };
    this.#pace.asked(nowMs);
    courier.tell(source, { type: 'ask', after, bytes: this.#pace.pageBytes });
  }

  /** The number after which something is missing that there would be room for. */
  #gap(): number | undefined {
    const { context, sequence } = this.parts;
    const { log } = sequence;
    if (!log.state.placed || !log.hasRoom || context.store.congested) return undefined;
    const { reach } = sequence;
    return reach < Math.max(sequence.committed, this.need().number) ? reach : undefined;
  }

  #rest(): void {
    if (this.#asking) this.#tried.clear();
    this.#pace.reset();
    this.#asking = undefined;
    this.#exhausted = false;
  }

  /** Whoever is sure to have it, then this cluster's followers, and then the voters before the rest. */
  #untried(): Voter[] {
    const { participants, vote } = this.parts;
    const { me, present, isPresent } = participants;
    const { source } = this.need();
    const voters = vote.established?.voters ?? [];
    const near = [...voters, ...present].filter(({ cluster }) => cluster === me.cluster);
    return distinct([...(source ? [source] : []), ...near, ...voters, ...present]).filter(
      (other) => other.identity !== me.identity && !this.#tried.has(other.identity) && isPresent(other),
    );
  }
}
