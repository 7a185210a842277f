import type { Acceptor } from './acceptor.ts';
import type { Census } from './census.ts';
import type { LetterOf } from './letters.ts';
import type { Parts } from './parts.ts';
import { Patience } from './patience.ts';
import { Proposal, type Terms } from './proposal.ts';
import { includes, lacking, MIN_VOTERS, type Ring, speakerOf, type Voter } from './ring.ts';

/** Those who see the same cause take turns, so that one proposal is usually all. */
const STAGGER_MS = 300;
const MAX_STAGGER_MS = 3000;
/** Another's proposal is left alone until it has been silent for this long. */
const DEFERENCE_MS = 1500;
const RETRY_MS = 500;
const MAX_RETRY_MS = 8000;
const PROMISE_MS = 1000;
const MAX_PROMISE_MS = 16_000;
const MAX_INSTALL_MS = 600_000;

export interface ConvenerListener {
  /** For how long the token has not got anything committed that waits here. */
  stalledMs(): number;
  /** Whether this broker has heard how far the established ring has come. */
  informed(): boolean;
  /** It represents its cluster, and has seen as much of the network as there is to see. */
  mayFound(): boolean;
  established(ring: Ring): void;
}

interface Cause {
  text: string;
  afterMs: number;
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
  #place: { revision: number; ring: Ring; cause: Cause | undefined } | undefined;

  constructor(
    private readonly parts: Parts,
    private readonly acceptor: Acceptor,
    private readonly census: Census,
    private readonly listener: ConvenerListener,
  ) {
    this.#answers = new Patience(parts.context.wheel, PROMISE_MS, MAX_PROMISE_MS);
    this.#stall = new Patience(parts.context.wheel, 4000, 64_000);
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
    if (!ring) return this.#causeToFound();
    if (this.#place?.revision !== revision || this.#place.ring !== ring) {
      this.#place = { revision, ring, cause: this.#causeInPlaces(ring) };
    }
    const { cause } = this.#place;
    if (!includes(ring.voters, me.identity)) return this.acceptor.fit && this.listener.informed() ? cause : undefined;
    if (cause && (this.acceptor.fit || !ring.voters.every(participants.isPresent))) return cause;
    if (sequence.voting && !this.#stalled) return undefined;
    return {
      text: sequence.voting ? 'the token is overdue' : 'the ring is broken',
      afterMs: this.#turnMs(ring.voters),
    };
  }

  #causeToFound(): Cause | undefined {
    const { participants } = this.parts;
    if (!this.listener.mayFound() || !participants.takesPart(participants.me.cluster)) return undefined;
    const afterMs = this.#turnMs(participants.choose(participants.everybody, [], 0));
    return { text: 'ordered topics have come into use', afterMs };
  }

  /** Whether the right brokers are voters. Each speaks for itself, since only it knows whether it is fit. */
  #causeInPlaces(ring: Ring): Cause | undefined {
    const { participants } = this.parts;
    const { me, isPresent, everybody } = participants;
    const { voters } = ring;
    const votes = includes(voters, me.identity);
    const gone = voters.find((voter) => !isPresent(voter));
    if (votes && gone) return { text: `${gone.name} is gone`, afterMs: this.#turnMs(voters) };

    const takesPart = participants.takesPart(me.cluster);
    const speaker = speakerOf(ring, me.cluster);
    const fellows = everybody.filter(({ cluster }) => cluster === me.cluster);
    // The voters see to it first when one of them is gone.
    const afterMs = gone ? MAX_STAGGER_MS : 0;
    if (takesPart && speaker?.identity !== me.identity && (!speaker || fellows[0]?.identity === me.identity)) {
      return { text: `cluster ${me.cluster} takes part`, afterMs: afterMs + 4 * this.#turnMs(fellows) };
    }
    if (votes) {
      const needed = voters.length <= MIN_VOTERS || (takesPart && speaker?.identity === me.identity);
      return needed ? undefined : { text: 'there are enough other voters', afterMs: MAX_STAGGER_MS };
    }
    const chosen = includes(participants.choose(everybody, voters), me.identity);
    return chosen ? { text: 'a voter is wanted here', afterMs: afterMs + 2 * STAGGER_MS } : undefined;
  }

  #turnMs(peers: Voter[]): number {
    const { me, isPresent } = this.parts.participants;
    return STAGGER_MS * peers.filter(isPresent).findIndex(({ identity }) => identity === me.identity);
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
