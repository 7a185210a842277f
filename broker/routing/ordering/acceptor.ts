import type { CatchUp } from './catch-up.ts';
import type { LetterOf } from './letters.ts';
import { isOf } from './mailroom.ts';
import type { Parts } from './parts.ts';
import type { Placement } from './placement.ts';
import type { Ring, Voter } from './ring.ts';

/** Answers those who propose a ring. Nothing is said before it is on disk. */
export class Acceptor {
  /** When a proposer that has this broker's promise was last heard from. */
  heardAtMs = Number.NEGATIVE_INFINITY;
  /** Who has the log that the accepted ring begins with. */
  source: Voter | undefined;
  /** How many rings this broker has accepted in a row without one of them beginning. */
  #attempts = 0;
  #proposer: Voter | undefined;

  constructor(
    private readonly parts: Parts,
    private readonly placement: Placement,
    private readonly catchUp: CatchUp,
    private readonly fellows: () => Voter[],
  ) {}

  /** Whether this broker could be a voter without holding the others up. */
  get fit(): boolean {
    const { established } = this.parts.vote;
    const { state, hasRoom } = this.parts.sequence.log;
    if (!established || !hasRoom) return hasRoom;
    return state.placed ? state.epoch >= established.epoch || !this.catchUp.lagging : this.placement.startsAtNewest;
  }

  get attempts(): number {
    return this.parts.vote.accepted ? this.#attempts : 0;
  }

  /** A proposer that does not know the established ring must not break it. */
  prepare(letter: LetterOf<'prepare'>): void {
    const { from, ballot, asked, forced } = letter;
    const { context, courier, sequence, vote } = this.parts;
    if (!asked.includes(context.self.identity)) return;
    const { established } = vote;
    if (!isOf(established, letter) || !vote.promise(ballot, from.identity)) {
      this.#refuse(from, ballot);
      return;
    }
    this.heardAtMs = context.wheel.nowMs;
    const { placed, start, cursor, epoch: written } = sequence.log.state;
    const promise = {
      ballot,
      accepted: vote.accepted,
      log: placed ? { start, cursor, last: sequence.log.last, epoch: written } : undefined,
      fit: this.fit || (forced && sequence.log.hasRoom),
      forgetful: vote.forgetful,
      fellows: established ? [] : this.fellows(),
    };
    context.store.whenSynced(() => courier.tell(from, { type: 'promise', ...promise }));
  }

  /** Those who are not to be its voters only remember it. */
  install({ from, proposed, source, cursor }: LetterOf<'install'>): void {
    const { context, sequence, vote } = this.parts;
    const again = proposed.epoch === vote.accepted?.epoch;
    const { attempts } = this;
    if (proposed.epoch < vote.promised) this.#refuse(from, proposed.epoch);
    if (!vote.accept(proposed, from.identity)) return;
    if (!again) this.#attempts = attempts + 1;
    this.heardAtMs = context.wheel.nowMs;
    this.#proposer = from;
    this.source = source;
    if (!sequence.installing) {
      this.installed(proposed);
      return;
    }
    sequence.hear(0, proposed.floor);
    this.placement.place(cursor);
    sequence.accepted();
    if (!again) this.catchUp.askNow();
  }

  installed({ epoch: ballot }: Ring): void {
    const { context, courier } = this.parts;
    const proposer = this.#proposer;
    if (proposer) context.store.whenSynced(() => courier.tell(proposer, { type: 'installed', ballot }));
  }

  #refuse(proposer: Voter, ballot: number): void {
    const { courier, vote } = this.parts;
    courier.tell(proposer, { type: 'refuse', ballot, promised: vote.promised, ring: vote.established });
  }
}
