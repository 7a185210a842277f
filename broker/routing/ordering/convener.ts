import type { Acceptor } from './acceptor.ts';
import { type Cause, causeInSeats, causeToFound, MAX_STAGGER_MS, turnMs } from './causes.ts';
import type { Census } from './census.ts';
import type { LetterOf } from './letters.ts';
import type { Parts } from './parts.ts';
import { Patience } from './patience.ts';
import { Proposal, type Terms } from './proposal.ts';
import { includes, lacking, type Ring, type Voter } from './ring.ts';

/** Another's proposal is left alone until it has been silent for this long. */
const DEFERENCE_MS = 1500;
const RETRY_MS = 500;
const MAX_RETRY_MS = 8000;
const PROMISE_MS = 1000;
const MAX_PROMISE_MS = 16_000;
const MAX_INSTALL_MS = 600_000;
const STALL_MS = 4000;
const MAX_STALL_MS = 64_000;

interface ConvenerListener {
  /** For how long the token has not got anything committed that waits here. */
  stalledMs(): number;
  /** Whether this broker has heard how far the established ring has come. */
  informed(): boolean;
  /** It represents its cluster, and has seen as much of the network as there is to see. */
  mayFound(): boolean;
  established(ring: Ring): void;
}

/** Decides when this broker proposes a ring. Voters mend theirs, and whoever should be one asks for that itself. */
export class Convener {
  #proposal: Proposal | undefined;
  readonly #answers: Patience;
  readonly #stall: Patience;
  /** When the present cause came up, and how far the sequence was committed then. */
  #since: { atMs: number; committed: number } | undefined;
  #notBeforeMs = 0;
  #highestEpoch = 0;
  /** Of the last proposal: whom it lacked, and how long the next waits unless somebody comes or goes. */
  #failure: { awaited: Voter[]; atMs: number; pauseMs: number; revision: number } | undefined;
  #seats: { revision: number; ring: Ring; cause: Cause | undefined } | undefined;

  constructor(
    private readonly parts: Parts,
    private readonly acceptor: Acceptor,
    private readonly census: Census,
    private readonly listener: ConvenerListener,
  ) {
    this.#answers = new Patience(parts.context.wheel, PROMISE_MS, MAX_PROMISE_MS);
    this.#stall = new Patience(parts.context.wheel, STALL_MS, MAX_STALL_MS);
  }

  /** Those without whom there can be no ring. */
  get awaited(): Voter[] {
    const absent = this.#absent;
    return absent.length > 0 || this.parts.sequence.voting ? absent : (this.#failure?.awaited ?? []);
  }

  /** Enough have answered, and none of them could be a voter. */
  get nobodyFit(): boolean {
    return this.#failure?.awaited.length === 0;
  }

  ringChanged(): void {
    this.#failure = undefined;
    this.#since = undefined;
  }

  receive(letter: LetterOf<'promise' | 'refuse' | 'installed'>): void {
    this.#proposal?.receive(letter);
  }

  force(): void {
    this.#propose('an operator has forced it', true);
  }

  tick(): void {
    const { nowMs } = this.parts.context.wheel;
    if (this.#proposal) {
      this.#proposal.tick();
      return;
    }
    const cause = this.#cause();
    if (!cause || this.#absent.length > 0 || this.parts.context.store.failure) {
      this.#since = this.#failure = undefined;
      return;
    }
    this.#since ??= { atMs: nowMs, committed: this.parts.sequence.committed };
    if (nowMs - this.#since.atMs < Math.min(cause.afterMs, MAX_STAGGER_MS)) return;
    if (this.#holdsBack || this.#joinsWithout(this.#since.committed)) return;
    if (this.#stalled) this.#stall.ranOut();
    this.#propose(cause.text, false);
  }

  get #absent(): Voter[] {
    const { participants, vote } = this.parts;
    return vote.established ? lacking([vote.established.voters], participants.isPresent) : this.census.awaited;
  }

  /** After a proposal of its own, and during another's. */
  get #holdsBack(): boolean {
    const { context, participants, vote } = this.parts;
    const { nowMs } = context.wheel;
    const failure = this.#failure;
    const futile = failure?.revision === participants.revision && nowMs - failure.atMs < failure.pauseMs;
    const awaitsOutcome = vote.promised > (vote.established?.epoch ?? 0);
    return nowMs < this.#notBeforeMs || futile || (awaitsOutcome && nowMs - this.acceptor.heardAtMs < DEFERENCE_MS);
  }

  /** They double with each ring that was accepted in vain, whoever proposed it, so that a long tail gets across. */
  get #limits(): Pick<Terms, 'promiseMs' | 'installMs'> {
    const ms = Math.max(this.#answers.ms, PROMISE_MS * 2 ** this.acceptor.attempts);
    return { promiseMs: Math.min(ms, MAX_PROMISE_MS), installMs: Math.min(2 * ms, MAX_INSTALL_MS) };
  }

  get #stalled(): boolean {
    return this.listener.stalledMs() >= this.#stall.ms;
  }

  /** All would wait while a new voter fetched its backlog. */
  #joinsWithout(number: number): boolean {
    const { participants, sequence, vote } = this.parts;
    const { placed, cursor } = sequence.log.state;
    return placed && cursor < number && !includes(vote.established?.voters ?? [], participants.me.identity);
  }

  #cause(): Cause | undefined {
    const { participants, sequence, vote } = this.parts;
    const { me, revision } = participants;
    const ring = vote.established;
    if (!ring) return this.listener.mayFound() ? causeToFound(participants) : undefined;
    if (this.#seats?.revision !== revision || this.#seats.ring !== ring) {
      this.#seats = { revision, ring, cause: causeInSeats(participants, ring) };
    }
    const { cause } = this.#seats;
    if (!includes(ring.voters, me.identity)) return this.acceptor.fit && this.listener.informed() ? cause : undefined;
    if (cause && (this.acceptor.fit || !ring.voters.every(participants.isPresent))) return cause;
    if (sequence.voting && !this.#stalled) return undefined;
    return {
      text: sequence.voting ? 'the token is overdue' : 'the ring is broken',
      afterMs: turnMs(participants, ring.voters),
    };
  }

  #propose(cause: string, forced: boolean): void {
    const { context, participants, vote } = this.parts;
    const basis = vote.established;
    context.logger.debug(`proposing a ring for ordered topics: ${cause}`);
    const above = Math.max(vote.promised, this.#highestEpoch);
    const census = basis ? [] : this.census.all;
    const end = (): void => {
      this.#proposal = undefined;
      this.#notBeforeMs = context.wheel.nowMs + RETRY_MS;
    };
    this.#proposal = new Proposal(
      this.parts,
      { above, census, forced, ...this.#limits },
      {
        timedOut: () => this.#answers.ranOut(),
        established: (ring) => {
          end();
          this.listener.established(ring);
        },
        outbid: (epoch) => {
          end();
          this.#highestEpoch = Math.max(this.#highestEpoch, epoch);
          // An operator's word holds until there is a ring.
          if (forced && vote.established === basis && epoch > above) this.force();
        },
        failed: (awaited) => {
          end();
          const pauseMs = Math.min(2 * (this.#failure?.pauseMs ?? RETRY_MS), MAX_RETRY_MS);
          this.#failure = { awaited, atMs: context.wheel.nowMs, pauseMs, revision: participants.revision };
        },
      },
    );
  }
}
