import { z } from 'zod';
import { oncePerTurn } from '../../../wire/clock.ts';
import type { Claim } from '../../boundary.ts';
import type { Context } from '../../context.ts';
import { type Vector, vector } from '../../ledger/entry.ts';
import { Conditions } from '../conditions.ts';
import type { Gossip } from '../gossip/gossip.ts';
import { type Position, position } from '../streams/notices.ts';
import type { Membership } from './membership.ts';

/** A member that has just joined may not have been listening yet. */
const REPEAT_MS = 200;
const ROUND_MS = 5000;

const claim = z.object({ clientId: z.string(), stamp: z.int(), kind: z.enum(['resume', 'clean', 'standing']) });

export const canvassMessage = z.discriminatedUnion('type', [
  // To all members: heed these claims, and say how far you have come in the ledger and in your streams to these clusters.
  z.object({ type: z.literal('canvass'), round: z.int(), claims: z.array(claim), clusters: z.array(z.string()) }),
  // Entries are passed on only once they are synced, so a member whose disk fails has no vector to offer.
  z.object({
    type: z.literal('present'),
    to: z.string(),
    round: z.int(),
    vector: vector.nullable(),
    positions: z.array(position),
  }),
]);

type CanvassMessage = z.infer<typeof canvassMessage>;
type Question = Extract<CanvassMessage, { type: 'canvass' }>;

interface Request {
  claims?: Claim[];
  /** One that pulls. It needs the members' retained messages, and the positions of their streams to it. */
  cluster?: string;
}

/** What the members had written when they answered. */
interface Answers {
  vector: Vector;
  positions: Position[];
}

interface Round extends Answers {
  question: Question;
  /** By incarnation. Undefined until the question has gone out. */
  awaited: Set<string> | undefined;
  begunAtMs: number;
}

interface CanvassListener {
  send(message: CanvassMessage): void;
  claimed(claim: Claim): void;
  positions(cluster: string): Position[];
}

/** One question to all members, for all that was asked in a turn. After it, this broker knows what they knew. */
export class Canvass {
  readonly #rounds = new Map<number, Round>();
  readonly #conditions: Conditions;
  readonly #askSoon: () => void;
  #lastRound = 0;

  constructor(
    private readonly context: Context,
    private readonly membership: Membership,
    private readonly gossip: Gossip,
    private readonly listener: CanvassListener,
  ) {
    this.#conditions = new Conditions(context.wheel);
    this.#askSoon = oncePerTurn(context.clock, () => this.#ask());
  }

  ask(
    { claims = [], cluster }: Request,
    patienceMs: number,
    action: (answers: Answers, confirmed: boolean) => void,
  ): void {
    if (this.membership.members.length < 2) {
      action({ vector: {}, positions: [] }, true);
      return;
    }
    const round = this.#gathering();
    const { question } = round;
    for (const added of claims) question.claims.push(added);
    if (cluster !== undefined && !question.clusters.includes(cluster)) question.clusters.push(cluster);
    const catchUp = (answered: boolean): void =>
      this.gossip.whenCaughtUp(cluster !== undefined, patienceMs, (caughtUp) => action(round, answered && caughtUp));
    this.#conditions.when(() => round.awaited?.size === 0, patienceMs, catchUp);
  }

  receive(sender: string, message: CanvassMessage): void {
    if (message.type === 'canvass') {
      this.#answer(sender, message);
      return;
    }
    const round = this.#rounds.get(message.round);
    if (message.to !== this.context.self.incarnation || !round?.awaited?.delete(sender)) return;
    this.gossip.offered(sender, message.vector);
    Object.assign(round.vector, message.vector);
    round.positions.push(...message.positions);
    if (round.awaited.size === 0) this.#conditions.check();
  }

  rosterChanged(): void {
    const present = new Set(this.membership.members.map(({ incarnation }) => incarnation));
    for (const { awaited } of this.#rounds.values()) {
      for (const member of awaited ?? []) if (!present.has(member)) awaited?.delete(member);
    }
    this.#conditions.check();
  }

  tick(): void {
    const { wheel } = this.context;
    for (const [number, { awaited, begunAtMs, question }] of this.#rounds) {
      const ageMs = wheel.nowMs - begunAtMs;
      if (awaited?.size === 0 || ageMs > ROUND_MS) this.#rounds.delete(number);
      else if (ageMs >= REPEAT_MS && wheel.strikes(REPEAT_MS)) this.listener.send(question);
    }
  }

  #gathering(): Round {
    const last = this.#rounds.get(this.#lastRound);
    if (last && !last.awaited) return last;
    const question: Question = { type: 'canvass', round: ++this.#lastRound, claims: [], clusters: [] };
    const round = { question, awaited: undefined, begunAtMs: this.context.wheel.nowMs, vector: {}, positions: [] };
    this.#rounds.set(question.round, round);
    this.#askSoon();
    return round;
  }

  #ask(): void {
    const round = this.#rounds.get(this.#lastRound) as Round;
    const { members, me } = this.membership;
    round.awaited = new Set(members.filter((member) => member !== me).map(({ incarnation }) => incarnation));
    this.listener.send(round.question);
    if (round.awaited.size === 0) this.#conditions.check();
  }

  #answer(sender: string, { round, claims, clusters }: Question): void {
    const { calendar, ledger, self, store } = this.context;
    // Of two claims in the same microsecond, one must be the later.
    const edge = sender > self.incarnation ? 0.5 : 0;
    for (const heard of claims) {
      calendar.hear(heard.stamp);
      this.listener.claimed({ ...heard, stamp: heard.stamp + edge });
    }
    const own = store.failure ? null : ledger.ownVector;
    const positions = clusters.flatMap((cluster) => this.listener.positions(cluster));
    this.listener.send({ type: 'present', to: sender, round, vector: own, positions });
  }
}
