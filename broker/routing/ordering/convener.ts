import type { Acceptor } from './acceptor.ts';
import type { Census } from './census.ts';
import type { LetterOf } from './letters.ts';
import type { Parts } from './parts.ts';
import { Patience } from './patience.ts';
import { Proposal } from './proposal.ts';
import { includes, lacking, MIN_VOTERS, type Ring, speakerOf, type Voter } from './ring.ts';

/** Those who see the same cause take turns, so that one proposal is usually all. */
const STAGGER_MS = 300;
const MAX_STAGGER_MS = 3000;
/** Another's proposal is left alone until it has been silent for this long. */
const DEFERENCE_MS = 1500;
const RETRY_MS = 500;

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
  #causeSinceMs: number | undefined;
  #notBeforeMs = 0;
  #highestEpoch = 0;
  /** Those whom the last proposal lacked. */
  #unanswered: Voter[] = [];
  #place: { revision: number; ring: Ring; cause: Cause | undefined } | undefined;

  constructor(
    private readonly parts: Parts,
    private readonly acceptor: Acceptor,
    private readonly census: Census,
    private readonly listener: ConvenerListener,
  ) {
    this.#answers = new Patience(parts.context.wheel, 1000, 16_000);
    this.#stall = new Patience(parts.context.wheel, 4000, 64_000);
  }

  /** Those without whom there can be no ring. */
  get awaited(): Voter[] {
    const absent = this.#absent;
    return absent.length > 0 || this.parts.sequence.voting ? absent : this.#unanswered;
  }

  ringChanged(): void {
    this.#unanswered = [];
    this.#causeSinceMs = undefined;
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
    const able = cause && this.#absent.length === 0 && !this.parts.context.store.failure;
    this.#causeSinceMs = able ? (this.#causeSinceMs ?? nowMs) : undefined;
    if (!able || nowMs - (this.#causeSinceMs as number) < Math.min(cause.afterMs, MAX_STAGGER_MS)) return;
    const awaitsOutcome = this.parts.vote.promised > (this.parts.vote.established?.epoch ?? 0);
    if (nowMs < this.#notBeforeMs || (awaitsOutcome && nowMs - this.acceptor.heardAtMs < DEFERENCE_MS)) return;
    if (this.#stalled) this.#stall.ranOut();
    this.#propose(cause.text, false);
  }

  get #absent(): Voter[] {
    const { participants, vote } = this.parts;
    return vote.established ? lacking([vote.established.voters], participants.isPresent) : this.census.awaited;
  }

  get #stalled(): boolean {
    return this.listener.stalledMs() >= this.#stall.ms;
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
    const { context, vote } = this.parts;
    context.logger.debug(`proposing a ring for ordered topics: ${cause}`);
    const above = Math.max(vote.promised, this.#highestEpoch);
    const census = vote.established ? [] : this.census.all;
    const end = (pauseMs: number): void => {
      this.#proposal = undefined;
      this.#notBeforeMs = context.wheel.nowMs + pauseMs;
    };
    this.#proposal = new Proposal(
      this.parts,
      { above, census, forced, patienceMs: this.#answers.ms },
      {
        timedOut: () => this.#answers.ranOut(),
        established: (ring) => {
          end(RETRY_MS);
          this.listener.established(ring);
        },
        failed: (awaited, highestEpoch) => {
          end(RETRY_MS);
          this.#unanswered = awaited;
          this.#highestEpoch = Math.max(this.#highestEpoch, highestEpoch);
        },
      },
    );
  }
}
