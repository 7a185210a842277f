import type { Watch } from '../../heartbeat/timing-wheel.ts';
import type { LetterOf } from './letters.ts';
import type { OwnMark } from './own-mark.ts';
import type { Parts } from './parts.ts';
import { distinct, type Voter } from './ring.ts';

const ASK_AGAIN_MS = 500;
/** With the wheel's rounding, the 5 s that a SUBACK may take. */
const PATIENCE_MS = 4900;

/**
 * Finds where a broker begins that has not followed the sequence. While none of its subscriptions has been
 * acknowledged, that is the newest number. Later it is the oldest that is kept, since any may be owed to it by then.
 */
export class Placement {
  /** Nothing can be owed to this broker yet. */
  #unowed = true;
  /** The network knows this broker's mark, so that what follows its place is kept. */
  #announced: 'no' | 'soon' | 'yes' = 'no';
  #askedAtMs = Number.NEGATIVE_INFINITY;
  #asked = 0;
  readonly #waiters = new Set<() => void>();

  constructor(
    private readonly parts: Parts,
    private readonly whenKnown: (action: (confirmed: boolean) => void) => void,
    private readonly mark: Pick<OwnMark, 'subscribed'>,
  ) {}

  get startsAtNewest(): boolean {
    return this.#unowed;
  }

  /** Messages may be owed to this broker from now on. */
  owe(): void {
    this.#unowed = false;
  }

  /** This broker has given up its place. */
  reset(): void {
    this.#unowed = true;
    this.#announced = 'no';
  }

  /** For a SUBACK: runs once the network knows this broker's interest, and a voter in reach has given it a place. */
  whenPlaced(action: (confirmed: boolean) => void): void {
    let known: boolean | undefined;
    const finish = (): void => {
      patience.cancel();
      if (!this.#waiters.delete(placed)) return;
      if (this.mark.subscribed) this.owe();
      action(known ?? false);
    };
    const placed = (): void => {
      const waits = this.#unowed && !this.parts.sequence.log.state.placed && this.#sources().length > 0;
      if (known === false || (known && !waits)) finish();
    };
    const patience: Watch = this.parts.context.wheel.watch(PATIENCE_MS, finish);
    this.#waiters.add(placed);
    this.whenKnown((confirmed) => {
      known = confirmed;
      this.#onceAnnounced();
    });
  }

  /** This broker wants a place. */
  seek(): void {
    for (const waiter of this.#waiters) waiter();
    if (this.parts.sequence.log.state.placed || this.#announced === 'soon') return;
    if (this.#announced === 'yes') this.ask();
    else {
      this.#announced = 'soon';
      this.whenKnown(() => this.#onceAnnounced());
    }
  }

  /** Any answer says how far the sequence has come. */
  ask(): void {
    const { context, courier } = this.parts;
    const sources = this.#sources();
    const source = sources[this.#asked % sources.length];
    if (!source || context.wheel.nowMs - this.#askedAtMs < ASK_AGAIN_MS) return;
    this.#asked++;
    this.#askedAtMs = context.wheel.nowMs;
    courier.tell(source, { type: 'where' });
  }

  answer({ from }: LetterOf<'where'>): void {
    const { courier, sequence, vote } = this.parts;
    const { placed, cursor, cursorStamp } = sequence.log.state;
    if (placed) courier.tell(from, { type: 'here', cursor, cursorStamp, ring: vote.established });
  }

  place(cursor: number, cursorStamp = 0): void {
    const { sequence } = this.parts;
    const { placed, floor } = sequence.log.state;
    if (placed) return;
    if (this.#unowed && cursor >= floor) sequence.log.restart(cursor, cursorStamp);
    else sequence.log.restart(floor);
    this.#asked = 0;
    sequence.advance();
    for (const waiter of this.#waiters) waiter();
  }

  #onceAnnounced(): void {
    this.#announced = 'yes';
    this.seek();
  }

  /** The voters in reach, those of this cluster first. */
  #sources(): Voter[] {
    const { participants, vote } = this.parts;
    const { me, isPresent } = participants;
    const voters = vote.established?.voters.filter((voter) => voter.identity !== me.identity && isPresent(voter)) ?? [];
    return distinct([...voters.filter(({ cluster }) => cluster === me.cluster), ...voters]);
  }
}
