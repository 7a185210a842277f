import type { Participants } from './participants.ts';
import { includes, MIN_VOTERS, type Ring, speakerOf, type Voter } from './ring.ts';

// Why this broker would propose a ring, and how long it leaves that to others first.

/** Those who see the same cause take turns, so that one proposal is usually all. */
const STAGGER_MS = 300;
export const MAX_STAGGER_MS = 3000;

export interface Cause {
  text: string;
  afterMs: number;
}

export function causeToFound(participants: Participants): Cause | undefined {
  if (!participants.takesPart(participants.me.cluster)) return undefined;
  const afterMs = turnMs(participants, participants.choose(participants.everybody, [], 0));
  return { text: 'ordered topics have come into use', afterMs };
}

/** Whether the right brokers are voters. Each speaks for itself, since only it knows whether it is fit. */
export function causeInSeats(participants: Participants, ring: Ring): Cause | undefined {
  const { me, isPresent, everybody } = participants;
  const { voters } = ring;
  const votes = includes(voters, me.identity);
  const gone = voters.find((voter) => !isPresent(voter));
  if (votes && gone) return { text: `${gone.name} is gone`, afterMs: turnMs(participants, voters) };

  const takesPart = participants.takesPart(me.cluster);
  const speaker = speakerOf(ring, me.cluster);
  const speaks = speaker?.identity === me.identity;
  const fellows = everybody.filter(({ cluster }) => cluster === me.cluster);
  // The voters see to it first when one of them is gone.
  const afterMs = gone ? MAX_STAGGER_MS : 0;
  if (takesPart && !speaks && (!speaker || fellows[0]?.identity === me.identity)) {
    return { text: `cluster ${me.cluster} takes part`, afterMs: afterMs + 4 * turnMs(participants, fellows) };
  }
  if (votes) {
    const needed = voters.length <= MIN_VOTERS || (takesPart && speaks);
    return needed ? undefined : { text: 'there are enough other voters', afterMs: MAX_STAGGER_MS };
  }
  const chosen = includes(participants.choose(everybody, voters), me.identity);
  return chosen ? { text: 'a voter is wanted here', afterMs: afterMs + 2 * STAGGER_MS } : undefined;
}

export function turnMs({ me, isPresent }: Participants, peers: Voter[]): number {
  return STAGGER_MS * peers.filter(isPresent).findIndex(({ identity }) => identity === me.identity);
}
