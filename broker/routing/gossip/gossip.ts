import { oncePerTurn } from '../../../wire/clock.ts';
import { CONTROL, encodeControl, RELIABLE } from '../../../wire/link/frames.ts';
import type { Link } from '../../../wire/link/link.ts';
import type { Context } from '../../context.ts';
import { type Vector, writesBulk } from '../../ledger/entry.ts';
import type { Channel } from '../cluster/channel.ts';
import type { Membership } from '../cluster/membership.ts';
import { Conditions } from '../conditions.ts';
import { Feed } from './feed.ts';
import type { GossipMessage, SentPage } from './messages.ts';

const PULSE_MS = 5000;
/** Network time may lag by this much, beyond a round trip, before that is worth a message. */
const TOLERATED_LAG_MS = 10;
const SWEEP_MS = 3600_000;

/** Spreads the ledger and network time: among the members, and from the representative along the tree. */
export class Gossip {
  #lan: Feed;
  readonly #neighbours = new Map<Link, Feed>();
  /** Pulses go down the tree, and from the representative to the members, since a difference shows at either end. */
  readonly #toChildren = new WeakSet<Link>();
  /** By member, the highest numbers that it has said it has. */
  readonly #offered = new Map<string, Vector>();
  readonly #conditions: Conditions;

  constructor(
    private readonly context: Context,
    private readonly membership: Membership,
    private readonly channel: Channel,
  ) {
    this.#conditions = new Conditions(context.wheel);
    this.#lan = this.#newLanFeed();
    context.ledger.grown = oncePerTurn(context.clock, () => {
      if (channel.heard) this.#lan.pump();
      for (const feed of this.#neighbours.values()) feed.pump();
    });
  }

  rosterChanged(): void {
    for (const member of this.#offered.keys()) {
      if (!this.membership.members.some(({ incarnation }) => incarnation === member)) this.#offered.delete(member);
    }
    this.#lan = this.#newLanFeed();
    if (this.channel.heard) this.#lan.tellVector(true);
    this.#conditions.check();
  }

  /** A neighbour in the tree is at the other end. */
  bonded(link: Link, child: boolean): void {
    if (child) this.#toChildren.add(link);
    else this.#toChildren.delete(link);
    this.#feedOf(link).tellVector(true);
  }

  fromNeighbour(link: Link, message: GossipMessage): void {
    const feed = this.#feedOf(link);
    if (!this.#toChildren.has(link)) this.#correctTime(feed, message, link.roundTripMs);
    feed.receive(message, true);
  }

  /** Any member's pages are taken. The rest is between the representative and each member. */
  fromMember(sender: string, message: GossipMessage): void {
    const representing = this.membership.role === 'representative';
    if (message.type !== 'page' && !representing && sender !== this.membership.members[0]?.incarnation) return;
    if (message.type === 'have') this.offered(sender, message.vector);
    if (!representing) this.#correctTime(this.#lan, message, 0);
    this.#lan.receive(message, !representing);
  }

  /** A member has said how far it has come. Null withdraws what it has said. */
  offered(member: string, vector: Vector | null): void {
    if (!vector) this.#offered.delete(member);
    else this.#offered.set(member, { ...this.#offered.get(member), ...vector });
  }

  /** Runs once this broker has all that it has been offered so far, by those who are still members. */
  whenCaughtUp(withBulk: boolean, patienceMs: number, action: (caughtUp: boolean) => void): void {
    const { ledger } = this.context;
    const lacks = ([author, number]: [string, number]): boolean =>
      ledger.numberOf(author) < number && (withBulk || !writesBulk(author));
    const offers = [...this.#offered].map(([member, vector]) => ({
      member,
      lacked: Object.entries(vector).filter(lacks),
    }));
    const caughtUp = (): boolean =>
      offers.every(({ member, lacked }) => !this.#offered.has(member) || !lacked.some(lacks));
    this.#conditions.when(caughtUp, patienceMs, action);
  }

  /** Runs once the other members have all that this broker has written so far, bulk apart. */
  whenShared(patienceMs: number, action: () => void): void {
    const { ledger } = this.context;
    const author = ledger.authorOf('will');
    const number = ledger.numberOf(author);
    this.#conditions.when(() => !this.channel.heard || this.#lan.has(author, number), patienceMs, action);
  }

  tick(): void {
    const { ledger, wheel } = this.context;
    if (wheel.strikes(SWEEP_MS)) ledger.forgetIdleAuthors();
    if (!wheel.strikes(PULSE_MS)) return;
    if (this.channel.heard && this.membership.role === 'representative') this.#lan.pulse();
    for (const [link, feed] of this.#neighbours) {
      if (!link.open) this.#neighbours.delete(link);
      else if (this.#toChildren.has(link)) feed.pulse();
    }
  }

  /** So network time spreads upwards too. */
  #correctTime(feed: Feed, message: GossipMessage, roundTripMs: number): void {
    if (message.type !== 'pulse') return;
    const lagMs = (this.context.calendar.stamp() - message.now) / 1000;
    if (lagMs > TOLERATED_LAG_MS + roundTripMs) feed.pulse();
  }

  #newLanFeed(): Feed {
    const { channel } = this;
    const say = (message: GossipMessage): boolean => channel.send(encodeControl(message), CONTROL);
    const carry = (page: SentPage, arrived: () => void): boolean => {
      const kind = writesBulk(page.author) ? RELIABLE : CONTROL;
      if (feed !== this.#lan || !channel.heard || !channel.send(encodeControl(page), kind)) return false;
      channel.whenReceived(arrived);
      return true;
    };
    const feed: Feed = new Feed(this.context, ['cluster', 'network'], { say, carry }, () => this.#conditions.check());
    return feed;
  }

  #feedOf(link: Link): Feed {
    const say = (message: GossipMessage): void => link.sendControl(message);
    const carry = (page: SentPage, arrived: () => void): boolean => link.sendConfirmed(encodeControl(page), arrived);
    const feed =
      this.#neighbours.get(link) ?? new Feed(this.context, ['network'], { say, carry }, () => this.#conditions.check());
    this.#neighbours.set(link, feed);
    return feed;
  }
}
