import { decodeControl } from '../../../wire/link/frames.ts';
import type { Parcel } from '../streams/parcel.ts';
import { EVERYBODY } from './courier.ts';
import { type Envelope, type Letter, type LetterOf, letter as letterSchema } from './letters.ts';
import type { Parts } from './parts.ts';
import { lineageOf, type Ring } from './ring.ts';

export type Handlers = { [Type in Letter['type']]?: (letter: LetterOf<Type>) => void };

/** By what the sender must have in common with this broker. Other letters are dropped. */
export interface Desks {
  anybody: Handlers;
  sameSequence: Handlers;
  sameRing: Handlers;
}

export function envelopeOf({ context, participants, sequence, vote }: Parts): Envelope {
  return {
    from: participants.me,
    lineage: lineageOf(vote.established),
    epoch: vote.established?.epoch ?? 0,
    committed: sequence.committed,
    floor: sequence.log.state.floor,
    stamp: context.calendar.stamp(),
  };
}

/** Whether that is the ring which the sender knows as established. */
export function isOf(ring: Ring | undefined, { lineage, epoch }: Envelope): boolean {
  return lineage === lineageOf(ring) && epoch === (ring?.epoch ?? 0);
}

/** Learns what each letter's envelope has to tell, and hands the letter on. */
export class Mailroom {
  /** The last ring of which another broker has said how far it has come. */
  heardOf: Ring | undefined;

  constructor(
    private readonly parts: Parts,
    private readonly established: (ring: Ring) => void,
    private readonly desks: Desks,
  ) {}

  open({ addressee, runs }: Parcel): void {
    if (addressee !== EVERYBODY && addressee !== this.parts.context.self.identity) return;
    for (const { messages } of runs) this.receive(decodeControl(letterSchema, messages));
  }

  receive(letter: Letter): void {
    const { context, sequence, vote } = this.parts;
    const { anybody, sameSequence, sameRing } = this.desks;
    const { type, from, ring } = letter;
    context.calendar.hear(letter.stamp);
    if (ring) this.established(ring);
    if (vote.accepted && isOf(vote.accepted, letter)) this.established(vote.accepted);
    const current = isOf(vote.established, letter);
    const akin = letter.lineage === lineageOf(vote.established);
    if (current) sequence.hear(letter.committed, letter.floor);
    if (current && from.identity !== context.self.identity) this.heardOf = vote.established;
    const handler = anybody[type] || (akin && sameSequence[type]) || (current && sameRing[type]);
    if (handler) (handler as (letter: Letter) => void)(letter);
  }
}
