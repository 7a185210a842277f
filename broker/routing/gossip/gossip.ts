import { oncePerTurn } from '../../../wire/clock.ts';
import { CONTROL, encodeControl } from '../../../wire/frames.ts';
import type { Link } from '../../../wire/link.ts';
import type { Context } from '../../context.ts';
import type { Vector } from '../../ledger/entry.ts';
import type { Channel } from '../cluster/channel.ts';
import type { Membership } from '../cluster/membership.ts';
import { Conditions } from '../conditions.ts';
import { Feed } from './feed.ts';
import type { GossipMessage } from './messages.ts';

const PULSE_MS = 5000;
const SWEEP_MS = 3600_000;

/** Spreads the ledger and network time: among the members, and from the representative along the tree. */
export class Gossip {
  #lan: Feed;
  readonly #neighbours = new Map<Link, Feed>();
  /** The highest numbers that members have said they have. */
  #offered: Vector = {};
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
    this.#offered = {};
    this.#lan = this.#newLanFeed();
    if (this.channel.heard) this.#lan.tellVector(true);
    this.#conditions.check();
  }

  /** A neighbour in the tree is at the other end. */
  bonded(link: Link): void {
    this.#feedOf(link).tellVector(true);
  }

  fromNeighbour(link: Link, message: GossipMessage): void {
    this.#feedOf(link).receive(message, true);
  }

  /** Any member's pages are taken. The rest is between the representative and each member. */
  fromMember(sender: string, message: GossipMessage): void {
    const representing = this.membership.role === 'representative';
    if (message.type !== 'page' && !representing && sender !== this.membership.members[0]?.incarnation) return;
    if (message.type === 'have') this.offered(message.vector);
    this.#lan.receive(message, !representing);
  }

  offered(vector: Vector): void {
    for (const [author, number] of Object.entries(vector)) {
      this.#offered[author] = Math.max(number, this.#offered[author] ?? 0);
    }
  }

  /** Runs once this broker has all that it has been offered so far. */
  whenCaughtUp(patienceMs: number, action: () => void): void {
    const { ledger } = this.context;
    const lacked = Object.entries(this.#offered).filter(([author, number]) => ledger.numberOf(author) < number);
    const arrived = ([author, number]: [string, number]): boolean =>
      ledger.numberOf(author) >= Math.min(number, this.#offered[author] ?? 0);
    this.#conditions.when(() => lacked.every(arrived), patienceMs, action);
  }

  whenShared(patienceMs: number, action: () => void): void {
    const { ledger } = this.context;
    const author = ledger.authorOf('cluster');
    const number = ledger.numberOf(author);
    this.#conditions.when(() => !this.channel.heard || this.#lan.has(author, number), patienceMs, action);
  }

  tick(): void {
    const { ledger, wheel } = this.context;
    if (wheel.strikes(SWEEP_MS)) ledger.forgetIdleAuthors();
    if (!wheel.strikes(PULSE_MS)) return;
    if (this.channel.heard) this.#lan.pulse();
    for (const [link, feed] of this.#neighbours) {
      if (link.open) feed.pulse();
      else this.#neighbours.delete(link);
    }
  }

  #newLanFeed(): Feed {
    const { channel } = this;
    const say = (message: GossipMessage): boolean => channel.heard && channel.send(encodeControl(message), CONTROL);
    const carry = (page: GossipMessage, arrived: () => void): boolean => {
      if (feed !== this.#lan || !say(page)) return false;
      channel.whenReceived(arrived);
      return true;
    };
    const feed: Feed = new Feed(this.context, ['cluster', 'network'], { say, carry }, () => this.#conditions.check());
    return feed;
  }

  #feedOf(link: Link): Feed {
    const say = (message: GossipMessage): void => link.sendControl(message);
    const carry = (page: GossipMessage, arrived: () => void): boolean =>
      link.sendConfirmed(encodeControl(page), arrived);
    const feed =
      this.#neighbours.get(link) ?? new Feed(this.context, ['network'], { say, carry }, () => this.#conditions.check());
    this.#neighbours.set(link, feed);
    return feed;
  }
}
