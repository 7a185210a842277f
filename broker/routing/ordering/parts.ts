import type { Context } from '../../context.ts';
import type { Courier } from './courier.ts';
import type { Participants } from './participants.ts';
import type { Sequence } from './sequence.ts';
import type { Vote } from './vote.ts';

/** What all roles in ordering share. */
export interface Parts {
  context: Context;
  courier: Courier;
  participants: Participants;
  sequence: Sequence;
  vote: Vote;
}
