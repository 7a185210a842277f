import { oncePerTurn } from '../../../wire/clock.ts';
import type { Obstacle, OrderedDelivery, OrderedRouting } from '../../boundary.ts';
import type { Context } from '../../context.ts';
import type { Interest } from '../../interest.ts';
import type { Message } from '../../message.ts';
import type { Membership } from '../cluster/membership.ts';
import type { Carrier } from '../streams/carrier.ts';
import type { Bookkeeper } from '../tables/bookkeeper.ts';
import { isMark } from '../tables/marks.ts';
import { Acceptor } from './acceptor.ts';
import { CatchUp, type Need } from './catch-up.ts';
import { Census } from './census.ts';
import { Convener } from './convener.ts';
import { Courier } from './courier.ts';
import { desksOf } from './desks.ts';
import type { Entry } from './entry.ts';
import { envelopeOf, Mailroom } from './mailroom.ts';
import { Outbox } from './outbox.ts';
import { OwnMark } from './own-mark.ts';
import { Participants } from './participants.ts';
import type { Parts } from './parts.ts';
import { Placement } from './placement.ts';
import { Quota } from './quota.ts';
import { includes, lineageOf, nameOf, type Ring } from './ring.ts';
import { RingRecord } from './ring-record.ts';
import { Rings } from './rings.ts';
import { Sequence } from './sequence.ts';
import { Steward } from './steward.ts';
import { Vote } from './vote.ts';

interface OrderingHost {
  delivery(): OrderedDelivery;
  /** This broker represents its cluster, and is not waiting to be shown a network. */
  mayFound(): boolean;
  /** Whether any shared group has an ordered filter. */
  hasGroups(): boolean;
}

/** Ordered topics. It wires their parts together, and is all that the rest of the broker sees of them. */
export class Ordering implements OrderedRouting {
  readonly parts: Parts;
  readonly outbox: Outbox;
  readonly mark: OwnMark;
  readonly catchUp: CatchUp;
  readonly convener: Convener;
  readonly mailroom: Mailroom;
  readonly #acceptor: Acceptor;
  readonly #placement: Placement;
  readonly #rings: Rings;
  readonly #steward: Steward;
  readonly #quota: Quota;
  readonly #record: RingRecord;
  /** Others may rely on this broker for the numbers through this one. */
  #keptThrough: number;

  constructor(
    private readonly context: Context,
    private readonly membership: Membership,
    private readonly books: Bookkeeper,
    carrier: Carrier,
    private readonly host: OrderingHost,
  ) {
    const stepSoon = oncePerTurn(context.clock, () => this.#rings.step());
    const vote = new Vote(context);
    const participants = new Participants(context, books.directory);
    const courier = new Courier(
      context,
      books.directory,
      carrier,
      () => envelopeOf(parts),
      (letter) => this.mailroom.receive(letter),
    );
    const sequence = new Sequence(context, vote, {
      deliver: (entry) => this.#deliver(entry),
      broken: (cause) => host.delivery().broken(cause),
      installed: (ring) => this.#acceptor.installed(ring),
      advanced: () => {
        this.catchUp.advanced();
        stepSoon();
      },
    });
    const parts: Parts = { context, courier, participants, sequence, vote };
    const census = new Census(context, books, participants);
    const pick = (messages: Buffer): Buffer => (host.hasGroups() ? host.delivery().pick(messages) : messages);
    const whenKnown = (action: (confirmed: boolean) => void): void => books.whenKnown(action);
    this.parts = parts;
    this.outbox = new Outbox(context, stepSoon);
    this.mark = new OwnMark(context, participants, (mark, interest) => books.setInterest(mark, interest));
    this.catchUp = new CatchUp(parts, () => this.#need());
    this.#placement = new Placement(parts, whenKnown, this.mark);
    this.#acceptor = new Acceptor(parts, this.#placement, this.catchUp, () => census.fellows);
    this.#rings = new Rings(parts, this.outbox, pick, () => membership.members.map(({ identity }) => identity));
    this.#steward = new Steward(parts, whenKnown);
    this.#quota = new Quota(parts, this.outbox);
    this.#record = new RingRecord(context, (ring) => this.#follow(ring));
    this.convener = new Convener(parts, this.#acceptor, census, {
      stalledMs: () => this.#rings.stalledMs,
      informed: () => this.mailroom.heardOf === vote.established || !sequence.log.state.placed,
      mayFound: () => host.mayFound(),
      established: (ring) => this.#announce(ring),
    });
    const desks = desksOf({
      acceptor: this.#acceptor,
      catchUp: this.catchUp,
      convener: this.convener,
      mark: this.mark,
      placement: this.#placement,
      rings: this.#rings,
      sequence,
      steward: this.#steward,
    });
    this.mailroom = new Mailroom(parts, (ring) => this.#follow(ring), desks);
    this.#keptThrough = sequence.log.last;
  }

  get batch(): number {
    return this.outbox.batch;
  }

  get idle(): boolean {
    return this.outbox.count === 0;
  }

  /** The data module has set the interest of the sessions that it restored. */
  start(): void {
    // The outbox may have been offered from a place that was never synced, and so be in the sequence already.
    if (this.mark.subscribed || this.outbox.count > 0) this.#placement.owe();
    if (this.outbox.count > 0) this.mark.published();
    this.mark.setPlaced(this.parts.sequence.log.state.placed);
  }

  /** In an ordered filter, or in a seat of a group that has one. */
  setInterest(filter: string, interest: Interest | undefined): void {
    // Origins pick a seat as soon as they see it.
    if (isMark(filter)) this.#placement.owe();
    this.mark.setSubscription(filter, interest);
  }

  whenKnown(action: (confirmed: boolean) => void): void {
    if (this.mark.subscribed && !this.parts.sequence.log.state.placed) this.#placement.whenPlaced(action);
    else this.books.whenKnown(action);
  }

  obstacle(message: Message): Obstacle | undefined {
    // A twin never joins, so nothing of it would be ordered.
    return this.membership.twin ? 'refused' : this.#quota.obstacle(message);
  }

  add(message: Message, clientId: string | null, joined: boolean): void {
    this.outbox.add(message, clientId, joined);
    this.mark.published();
  }

  whenOrdered(action: () => void): () => void {
    return this.outbox.whenOrdered(action);
  }

  isAhead(stamp: number): boolean {
    const { log, committed } = this.parts.sequence;
    const { placed, cursor, cursorStamp } = log.state;
    return cursorStamp > 0 ? stamp > cursorStamp : placed && cursor < committed;
  }

  /** Another broker has given up this one's interest with up to this hold. */
  holdRanOut(holdS: number): void {
    if (this.mark.held && this.mark.holdS <= holdS) this.parts.sequence.holdRanOut();
  }

  rosterChanged(): void {
    this.#rings.rosterChanged();
  }

  tick(): void {
    const { participants, sequence, vote } = this.parts;
    const { established: ring, accepted } = vote;
    if (!ring && !accepted && participants.present.length === 0) return;
    this.convener.tick();
    if (sequence.log.state.placed) this.#tend();
    else if (this.mark.uses) this.#placement.seek();
    const inTouch = ring?.voters.every(participants.isPresent) === true && sequence.log.cursor >= sequence.committed;
    if (this.outbox.count > 0) this.mark.published();
    this.mark.setPlaced(sequence.log.state.placed);
    this.mark.tick(inTouch);
  }

  /** On a broker that has a place. It gives that up when it has no use for it, and holds nothing that others may need. */
  #tend(): void {
    const { sequence, vote } = this.parts;
    const { log } = sequence;
    const ring = vote.established;
    const votes = [ring, vote.accepted].some((any) => any && includes(any.voters, this.context.self.identity));
    if (!log.hasRoom) this.host.delivery().makeRoom();
    if (!this.mark.held && log.state.owed) log.set({ owed: false });
    if (ring && !votes && this.mailroom.heardOf !== ring) this.#placement.ask();
    sequence.tick();
    this.catchUp.tick();
    this.#rings.tick();
    this.#quota.tick();
    if (ring) this.#steward.tick(ring);
    if (ring && sequence.voting) this.#record.list(ring);
    if (votes || this.mark.uses) this.#keptThrough = log.last;
    else if (Math.max(log.state.floor, log.state.start) >= this.#keptThrough) {
      sequence.leave();
      this.#placement.reset();
    }
  }

  #need(): Need {
    const { installing } = this.parts.sequence;
    return installing ? { number: installing.base, source: this.#acceptor.source } : this.#rings.need;
  }

  #deliver(entry: Entry): void {
    const senders = this.outbox.settle(entry.ticket);
    this.context.calendar.hear(entry.stamp + 2 * entry.count);
    this.host.delivery().deliver(entry, senders, senders !== undefined || this.parts.sequence.log.state.epoch > 0);
  }

  #announce(proposed: Ring): void {
    const { courier, participants } = this.parts;
    const ring = { ...proposed, former: [] };
    this.#follow(ring, () => courier.tellAll(participants.audience(ring.voters), { type: 'news', ring }));
    this.#record.list(ring);
  }

  /** `first` runs before this broker has said anything else in the ring. */
  #follow(ring: Ring, first?: () => void): void {
    const { sequence, vote } = this.parts;
    const before = vote.established;
    if (!vote.establish(ring)) return;
    const established = vote.established as Ring;
    if (this.mark.uses || sequence.log.state.placed) {
      this.context.logger.info(`the voters for ordered topics are ${ring.voters.map(nameOf).join(', ')}`);
    }
    if (lineageOf(ring) !== lineageOf(before)) this.#steward.forget();
    sequence.follow(established, before);
    first?.();
    this.convener.ringChanged();
    this.#rings.follow(established);
    if (this.mark.uses) this.#placement.seek();
  }
}
