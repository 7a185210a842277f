import { z } from 'zod';
import { Attachment } from '../../../wire/link/frames.ts';
import { ring, voter, whole } from './ring.ts';

// All that brokers say about ordered topics.

const attachment = z.instanceof(Attachment);
const stamp = z.int().min(0);
const identities = z.array(z.string());

/** Every letter says what its sender knows: of which established ring, and how far the sequence has come in it. */
const envelope = z.object({
  from: voter,
  lineage: z.string(),
  epoch: whole,
  committed: whole,
  floor: whole,
  /** Network time, so that stamps rise with the numbers. */
  stamp,
  /** For a receiver that may not know it. */
  ring: ring.optional(),
});

const kind = <Type extends string, Shape extends z.ZodRawShape>(type: Type, shape: Shape) =>
  envelope.extend({ type: z.literal(type), ...shape });

export const letter = z.discriminatedUnion('type', [
  // The view change. A ballot is the epoch of the ring to be.
  kind('prepare', { ballot: whole, asked: identities, forced: z.boolean() }),
  kind('refuse', { ballot: whole, promised: whole }),
  kind('promise', {
    ballot: whole,
    accepted: ring.optional(),
    /** It has the numbers after `start`: committed through `cursor`, and as a voter of `epoch` through `last`. */
    log: z.object({ start: whole, cursor: whole, last: whole, epoch: whole }).optional(),
    fit: z.boolean(),
    /** Its disk has gone back to a backup. */
    forgetful: z.boolean(),
    /** For the first ring: the brokers of its cluster that it remembers. */
    fellows: z.array(voter),
  }),
  kind('install', { proposed: ring, source: voter.optional(), cursor: whole }),
  kind('installed', { ballot: whole }),
  /** Only its envelope matters. */
  kind('news', {}),

  // The global ring.
  kind('token', { visits: z.array(whole), stored: z.array(whole), last: whole, latest: whole }),
  kind('taken', { visits: whole }),
  kind('want', { visits: whole }),
  kind('entries', { attachment }),

  // The local ring. `taken` is the ticket of the last entry that the speaker has of each member, in this epoch.
  kind('round', { round: whole, members: identities, taken: identities }),
  kind('turn', { round: whole, visits: z.array(whole), next: whole }),
  kind('call', { round: whole, visits: whole }),
  kind('offer', { round: whole, attachment }),
  kind('lost', {}),

  // Catching up. What is not committed in a page is of the epoch `written`.
  kind('where', {}),
  kind('here', { cursor: whole, cursorStamp: stamp }),
  kind('ask', { after: whole, bytes: whole }),
  kind('page', { written: whole, attachment }),
  kind('none', { after: whole }),

  // Trimming.
  kind('poll', { heldFor: identities }),
  kind('report', { cursor: whole, owed: z.boolean(), away: identities }),
]);

export type Letter = z.infer<typeof letter>;
export type Envelope = z.infer<typeof envelope>;
export type LetterOf<Type extends Letter['type']> = Extract<Letter, { type: Type }>;

/** What a sender writes. */
export type Content<Type extends Letter['type'] = Letter['type']> = {
  [Each in Type]: Omit<LetterOf<Each>, keyof Envelope> & Pick<Envelope, 'ring'>;
}[Type];
