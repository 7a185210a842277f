import type { Need } from './catch-up.ts';
import { type Entry, unpack } from './entry.ts';
import { GlobalRing } from './global-ring.ts';
import { Intake } from './intake.ts';
import { LocalRing } from './local-ring.ts';
import type { Handlers } from './mailroom.ts';
import type { Outbox } from './outbox.ts';
import type { Parts } from './parts.ts';
import { type Ring, speakerOf } from './ring.ts';

/** The way from the outbox into the sequence: the local ring, on a speaker the intake, and on a voter the global ring. */
export class Rings {
  readonly local: LocalRing;
  #intake: Intake | undefined;
  #global: GlobalRing | undefined;

  constructor(
    private readonly parts: Parts,
    outbox: Outbox,
    pick: (messages: Buffer) => Buffer,
    private readonly members: () => string[],
  ) {
    const offer = (round: number, entries: Entry[]): void => this.#offered(parts.context.self.identity, round, entries);
    this.local = new LocalRing(parts, outbox, { pick, offer });
  }

  /** For letters of the established ring. */
  get handlers(): Handlers {
    const { local, parts } = this;
    return {
      round: (letter) => local.begin(letter),
      turn: (letter) => local.receive(letter),
      call: (letter) => local.receive(letter),
      offer: ({ from, round, attachment }) =>
        this.#offered(from.identity, round, unpack(attachment, parts.context.calendar.nowMs)),
      lost: () => this.#intake?.lost(),
      token: (letter) => this.#global?.receive(letter),
      taken: (letter) => this.#global?.receive(letter),
      want: (letter) => this.#global?.receive(letter),
    };
  }

  get need(): Need {
    return { number: this.#global?.needed ?? 0, source: this.#global?.passer };
  }

  get stalledMs(): number {
    return this.#global ? this.parts.context.wheel.nowMs - this.#global.movedAtMs : 0;
  }

  follow(ring: Ring): void {
    const { context, sequence } = this.parts;
    const speaks = sequence.voting && speakerOf(ring, context.self.cluster)?.identity === context.self.identity;
    this.local.ringChanged();
    this.#intake = speaks ? new Intake(this.parts, this.members) : undefined;
    this.#global = sequence.voting ? new GlobalRing(this.parts, ring, this.#intake) : undefined;
    this.#intake?.beginRound();
  }

  rosterChanged(): void {
    this.#intake?.beginRound();
  }

  step(): void {
    this.local.step();
    this.#global?.step();
  }

  tick(): void {
    if (!this.parts.sequence.voting) this.#intake = this.#global = undefined;
    this.local.tick();
    this.#global?.tick();
  }

  #offered(member: string, round: number, entries: Entry[]): void {
    this.#intake?.offered(member, round, entries);
    this.#global?.step();
  }
}
