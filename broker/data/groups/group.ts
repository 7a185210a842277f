import { oncePerTurn } from '../../../wire/clock.ts';
import type { Attendance, Routing, Seat } from '../../boundary.ts';
import type { Context } from '../../context.ts';
import { type Criteria, filterOfShare } from '../../criteria.ts';
import { type Interest, interestOf, MIN_HOLD_S, strongest } from '../../interest.ts';
import { Message, NO_PICKS, type Qos } from '../../message.ts';
import type { Session } from '../session.ts';
import type { Sessions } from '../sessions.ts';
import { grantOf, type Subscription } from '../subscription.ts';
import { GroupQueue, LOCAL_PREFIX } from './group-queue.ts';
import { Member, type Place, settle } from './member.ts';
import { keepOverdue } from './overdue.ts';

/** Messages that were picked for this broker may still be on their way when its last member has gone, or wait behind a cut. */
const DRAIN_MS = 60_000;
const LOOK_MS = 10_000;

/**
 * This broker's part of a shared group. QoS 1 and 2 wait in a queue on disk: each goes to the
 * next member with room or, if none is connected here, on to another broker.
 */
export class Group {
  readonly #members = new Map<Session, Member>();
  /** In the order of their turns. */
  readonly #connected = new Set<Member>();
  /** Those that are offline or have unsubscribed, with loans. */
  readonly #debtors = new Set<Member>();
  readonly #queue: GroupQueue;
  /** What stayed behind when the queue went on to another cluster. It is older than all in the queue. */
  readonly #local: GroupQueue;
  readonly #queues: GroupQueue[];
  /** What members have handed back. It is still in a queue, and goes out again first. The next is at the end. */
  #returned: { message: Message; place: Place }[] = [];
  #seat: Seat | undefined;
  /** All of its members have the same. */
  #criteria: Criteria | undefined;
  #interest: Interest = 0;
  #serial = 0;
  #idleSinceMs: number;
  /** Another broker would not take a message. */
  #refused = false;
  readonly #pumpSoon: () => void;

  constructor(
    private readonly context: Context,
    private readonly routing: Routing,
    private readonly sessions: Sessions,
    readonly share: string,
  ) {
    this.#idleSinceMs = context.wheel.nowMs;
    this.#pumpSoon = oncePerTurn(context.clock, () => this.#pump());
    this.#local = this.#newQueue(LOCAL_PREFIX + share, () => this.#congested || !this.#servesLocal);
    this.#queue = this.#newQueue(share, () => this.#congested || (this.#localWaits && this.#servesLocal));
    this.#queues = [this.#local, this.#queue];
    for (const queue of this.#queues) queue.restore();
    this.#takeSeat();
  }

  get backlogBytes(): number {
    return this.#queue.bytes + this.#local.bytes;
  }

  get #congested(): boolean {
    if (this.#returned.length > 0 || this.#full) return true;
    // What is about to be handed back is older than what is in the queue.
    for (const member of this.#debtors) if (this.#mustReturn(member) && member.canReturn) return true;
    return false;
  }

  get #full(): boolean {
    for (const member of this.#connected) if (member.hasRoom) return false;
    return !this.#passesOn || this.#refused || this.context.store.congested;
  }

  setMember(session: Session, subscription: Subscription | undefined): void {
    const known = this.#members.get(session);
    if (subscription) {
      const member = Object.assign(known ?? new Member(session, grantOf([])), { grant: grantOf([subscription]) });
      this.#members.set(session, member);
      this.#criteria = subscription.criteria;
      this.#interest = strongest(this.#interest, interestOf(subscription.qos, session.holdS));
      if (subscription.qos > 0) this.#queue.open();
    } else this.#members.delete(session);
    this.#follow(known ?? (this.#members.get(session) as Member));
    if (!subscription) this.#endUnwanted();
  }

  /** A member's client has come or gone. */
  attendanceChanged(session: Session): void {
    this.#follow(this.#members.get(session) as Member);
  }

  rightsChanged(): void {
    for (const member of this.#members.values()) this.#follow(member);
  }

  /** A message that was picked for this broker. */
  take(message: Message): void {
    const { counters, limits } = this.context;
    this.#idleSinceMs = this.context.wheel.nowMs;
    if (message.qos === 0 && !(message.ordered && this.#queue.owed > 0)) {
      const member = this.#next(false);
      if (member) member.give(message, 0);
      else counters.dropped++;
      return;
    }
    this.#queue.put(message);
    if (this.backlogBytes <= limits.maxQueueBytes) return;
    for (const { session } of this.#queues) {
      if (session) this.sessions.lose(session, `its queue grew past ${limits.maxQueueBytes} bytes`);
    }
  }

  /** False once it is over. */
  tick(): boolean {
    const { wheel } = this.context;
    this.#refused = false;
    this.#pump();
    const wanted = this.#endUnwanted();
    if (wanted || (wheel.strikes(LOOK_MS) && !this.routing.keepers.allPresent)) this.#idleSinceMs = wheel.nowMs;
    if (wheel.nowMs - this.#idleSinceMs < DRAIN_MS) return true;
    this.#endQueues();
    this.routing.groups.setSeat(this.share, undefined);
    return false;
  }

  /**
   * The messages of a group that has no member anywhere end with it, and are not for whoever founds it again.
   * True if it is still wanted.
   */
  #endUnwanted(): boolean {
    const owed = this.#queue.owed + this.#local.owed > 0;
    const wanted = !this.routing.ready || this.#members.size + this.#debtors.size > 0 || (owed && !!this.#elsewhere);
    if (owed && !wanted) this.#endQueues();
    return wanted;
  }

  get #elsewhere(): Attendance | undefined {
    return this.routing.groups.elsewhere(this.share, false);
  }

  get #passesOn(): boolean {
    if (this.#connected.size > 0 || !this.routing.ready) return false;
    return this.#elsewhere === 'ready' || (this.#elsewhere === 'waiting' && this.#members.size === 0);
  }

  /** Messages of local topics rather wait for an offline member here than go nowhere. */
  get #servesLocal(): boolean {
    const waiting = this.#connected.size === 0 && this.#members.size > 0;
    return !waiting || this.routing.groups.elsewhere(this.share, true) === 'ready';
  }

  get #localWaits(): boolean {
    return (this.#local.session?.backlog?.unsent ?? 0) > 0;
  }

  #pump(): void {
    for (const member of this.#debtors) this.#recall(member);
    while (!this.#full) {
      const next = this.#returned.pop();
      if (!next) break;
      if (!this.#offer(next.message, next.place)) settle(next.place);
    }
    for (const { session } of this.#queues) {
      session?.backlog?.pump();
      if (session?.backlog?.heldUp) this.#setAsideOverdue();
    }
  }

  /** False if the queue is done with the message. */
  #offer(message: Message, place: Place): boolean {
    const member = this.#next(true);
    if (!member) return this.#passOn(message);
    const qos = Math.min(message.qos, member.grant.qos) as Qos;
    member.give(message, qos);
    this.#serial++;
    if (qos === 0) return false;
    const loan = { message: message.encode(), qos, serial: this.#serial, place: qos === 1 ? place : undefined };
    member.lend(loan, this.#pumpSoon);
    return qos === 1;
  }

  #follow(member: Member): void {
    const { session } = member;
    const present = session.outlet !== undefined && this.#members.get(session) === member;
    const connected = present && session.permit.mayShare(filterOfShare(this.share));
    if (connected) this.#connected.add(member);
    else this.#connected.delete(member);
    if (connected) this.#debtors.delete(member);
    else this.#recall(member);
    this.#takeSeat();
    this.#pumpSoon();
  }

  #recall(member: Member): void {
    if (member.loans.size > 0 && this.#mustReturn(member)) this.#takeBack(member);
    if (member.loans.size > 0 && !member.session.ended) this.#debtors.add(member);
    else this.#debtors.delete(member);
  }

  /** A member that is only offline keeps its messages for as long as nobody else could take them. */
  #mustReturn({ session }: Member): boolean {
    return session.ended || (!session.outlet && (this.#connected.size > 0 || this.#elsewhere === 'ready'));
  }

  #takeBack(member: Member): void {
    for (const { message: bytes, place, attempts } of member.recall()) {
      this.context.counters.handedBack++;
      const message = new Message().read(bytes, 0, this.context.topics);
      message.attempts += attempts;
      place?.outbound.addAttempts(place.packetId, attempts);
      if (place && this.#isQueued(place)) this.#returned.push({ message, place });
      else this.take(message);
    }
    this.#returned.sort(
      (a, b) => Number(a.message.expedited) - Number(b.message.expedited) || b.place.rank - a.place.rank,
    );
  }

  #next(needsRoom: boolean): Member | undefined {
    for (const member of this.#connected) {
      if (needsRoom && !member.hasRoom) continue;
      this.#connected.delete(member);
      this.#connected.add(member);
      return member;
    }
    return undefined;
  }

  #passOn(message: Message): false {
    if (this.routing.groups.staysHere(message) && !this.#servesLocal) {
      this.#local.put(message);
      return false;
    }
    this.routing.groups.pickElsewhere(message, this.share);
    const outcome = this.routing.publish(message);
    this.#refused = outcome === 'refused' || outcome === 'deferred';
    if (this.#refused) this.take(Object.assign(message, { picks: NO_PICKS }));
    return false;
  }

  /** A member that never answers must not hold up the queue. */
  #setAsideOverdue(): void {
    for (const member of [...this.#connected, ...this.#debtors]) {
      for (const loan of member.loans.values()) {
        if (!loan.place?.outbound.isOverdue(loan.place.packetId)) continue;
        loan.forget = keepOverdue(this.context, this.share, loan);
        settle(loan.place);
        loan.place = undefined;
        this.#pumpSoon();
      }
    }
  }

  #newQueue(name: string, congested: () => boolean): GroupQueue {
    return new GroupQueue(this.context, this.sessions, name, {
      congested,
      offer: (message, outbound, packetId) => this.#offer(message, { outbound, packetId, rank: this.#serial }),
      attended: () => this.#connected.size > 0,
      closed: () => {
        this.#returned = this.#returned.filter(({ place }) => this.#isQueued(place));
      },
    });
  }

  #isQueued(place: Place): boolean {
    return this.#queues.some((queue) => queue.holds(place));
  }

  #endQueues(): void {
    for (const queue of this.#queues) queue.end('it has no member left');
  }

  #takeSeat(): void {
    const attendance = this.#connected.size > 0 ? 'ready' : this.#members.size > 0 ? 'waiting' : 'draining';
    if (attendance === 'draining') this.#interest = 0;
    const interest = attendance === 'draining' && this.#queue.session ? interestOf(1, MIN_HOLD_S) : this.#interest;
    if (attendance === this.#seat?.attendance && interest === this.#seat.interest) return;
    this.#seat = { attendance, interest, criteria: this.#criteria };
    for (const queue of this.#queues) queue.saveAttendance();
    // Nothing is held for offline members at QoS 0.
    this.routing.groups.setSeat(this.share, attendance !== 'ready' && interest === 0 ? undefined : this.#seat);
  }
}
