import type { Context } from '../context.ts';
import type { Message, Qos } from '../message.ts';
import { Attempts, type SavedAttempts } from './attempts.ts';
import type { Outlet } from './outlet.ts';
import { Queue } from './queue.ts';
import type { SharedPage } from './shared-pages.ts';

/** For each of a session's two queues. */
export const PACKET_IDS = 32_767;
/** One unacknowledged message lets this many later ones pass. Then its packet id would come too near again. */
export const MAX_SPAN = 8192;

/** What has become of a message. One that is `rejected` could not be sent, or was refused. */
type Fate = 'taken' | 'expired' | 'rejected';

/** How far a client has come through its queue. All numbers are the queue's. */
export interface Progress {
  acknowledged: number;
  /** Acknowledged out of turn. */
  done: number[];
  /** QoS 2 messages that the client has, and that must never be sent to it again. */
  released: number[];
  sent: number;
  attempts?: SavedAttempts;
}

interface OutboundListener {
  /** There is progress to save. */
  progressed(): void;
  /** There is more to pump. */
  readable(): void;
}

/**
 * Sends one of a session's queues to its client and follows the acknowledgements. A message's packet id follows from its
 * number in the queue, so a few numbers are all that must survive a restart.
 */
export class Outbound {
  inFlight = 0;
  readonly #queue: Queue;
  #outlet: Outlet | undefined;
  #acknowledged = 0;
  #done = new Set<number>();
  #released = new Set<number>();
  /** Those that were sent at QoS 2 on this connection, and are not done. */
  #exactlyOnce: Set<number> | undefined;
  #sent = 0;
  #attempts: Attempts | undefined;
  /** Messages for QoS 0 subscriptions queue only to keep their place in the order, and end with the connection. */
  #staleThrough = 0;
  /** Until the queue has been read up to here, QoS 0 goes through it too. */
  #barrier = 0;
  /** After a crash, the numbers in this range count as sent, though few of them were. */
  #perhapsSent = { after: 0, through: 0 };
  /** What was lent before a restart is given out again by its group. */
  #lentThrough = 0;
  /** By number, who is to be told when the client is done with a message. */
  #lenders: Map<number, (fate: Fate) => void> | undefined;

  constructor(
    private readonly context: Context,
    queue: number,
    private readonly firstPacketId: number,
    private readonly durable: boolean,
    private readonly listener: OutboundListener,
  ) {
    this.#queue = new Queue(context, queue, durable, listener.readable);
  }

  get backlogBytes(): number {
    return this.#queue.unreadBytes;
  }

  /** The number of the last message added. */
  get last(): number {
    return this.#queue.last;
  }

  get owed(): number {
    return this.#queue.last - this.#acknowledged - this.#done.size;
  }

  /** Nothing more is sent until the oldest message is acknowledged. */
  get heldUp(): boolean {
    return this.#queue.position - this.#acknowledged >= MAX_SPAN;
  }

  get progress(): Progress {
    return {
      acknowledged: this.#acknowledged,
      done: [...this.#done],
      released: [...this.#released],
      sent: this.#sent,
      attempts: this.#attempts?.saved,
    };
  }

  /** If the client was connected, more may have been sent than was saved. */
  restore({ acknowledged, done, released, sent, attempts }: Progress, wasConnected: boolean): void {
    this.#queue.restore(acknowledged);
    this.#acknowledged = acknowledged;
    this.#lentThrough = this.#queue.last;
    this.#done = new Set(done);
    this.#released = new Set(released);
    this.#sent = wasConnected ? Math.min(this.#queue.last, acknowledged + 2 * MAX_SPAN) : sent;
    this.#perhapsSent = { after: sent, through: this.#sent };
    if (attempts || wasConnected) this.#attempts = new Attempts(attempts);
    if (wasConnected) this.#attempts?.suspect(this.#sent);
  }

  add(message: Message, qos: Qos, gated: boolean, shared: SharedPage | undefined): void {
    this.#queue.add(message, qos, gated, shared);
    if (!message.will && message.qos > 0) return;
    this.#barrier = this.#queue.last;
    this.#outlet?.heldBack?.();
  }

  /** QoS 0 overtakes the queue, unless that would put it before a will, or a retained message before an older one. */
  holdsBack({ stamp }: Message): boolean {
    return this.#queue.position < (stamp > 0 ? this.#queue.last : this.#barrier);
  }

  onDone(number: number, action: (fate: Fate) => void): void {
    this.#lenders ??= new Map();
    this.#lenders.set(number, action);
  }

  /** Whether it is unacknowledged, and holds up the queue or soon will. */
  isOverdue(packetId: number): boolean {
    return (this.#numberOf(packetId) ?? Infinity) <= this.#queue.position - MAX_SPAN / 2;
  }

  wasSent(number: number): boolean {
    return number <= this.#sent;
  }

  attemptsOf(number: number): number {
    return this.#attempts?.of(number) ?? 0;
  }

  addAttempts(packetId: number, count: number): void {
    const number = this.#numberOf(packetId);
    if (number === undefined || count === 0) return;
    this.#attempts ??= new Attempts();
    this.#attempts.add(number, count);
    this.listener.progressed();
  }

  countAttempts(given: (packetId: number) => number): void {
    for (let number = this.#acknowledged + 1; number <= this.#queue.position; number++) {
      const packetId = this.#packetIdOf(number);
      this.addAttempts(packetId, given(packetId));
    }
  }

  /** Takes a message out of the queue of a client that is not connected. */
  withdraw(number: number): void {
    this.#lenders?.delete(number);
    if (!this.#outlet) this.#finish(number, 'rejected');
  }

  attach(outlet: Outlet): void {
    this.#outlet = outlet;
    this.#staleThrough = this.#queue.last;
    this.#queue.startReading();
    // Whatever the window [MQTT-3.3.4-10].
    for (const number of this.#released) this.#release(number);
  }

  detach(): void {
    this.#outlet = undefined;
    this.inFlight = 0;
    this.#exactlyOnce = undefined;
    this.#queue.stopReading(this.#acknowledged);
  }

  discard(): void {
    this.#outlet = undefined;
    this.#queue.discard();
  }

  /** So much of the window is `taken` by the session's other queue. */
  pump(taken: number): void {
    const outlet = this.#outlet;
    const queue = this.#queue;
    if (!outlet) return;
    const window = outlet.window - taken;
    while (this.inFlight < window && !this.heldUp && !outlet.congested) {
      const message = queue.next();
      if (!message) return;
      const number = queue.position;
      if (number <= this.#acknowledged || has(this.#done, number)) continue;
      const duplicate = number <= this.#sent;
      if (!duplicate) this.#sent = number;
      else message.attempts += this.attemptsOf(number);
      if (message.lent && number <= this.#lentThrough) this.#finish(number, 'rejected');
      else if (message.expiresAtMs > 0 && this.#isOutdated(message, number, duplicate)) {
        this.context.counters.outdated++;
        this.#finish(number, 'expired');
      } else if (message.qos === 0) {
        const sent = number > this.#staleThrough && outlet.send(message, 0, 0, false);
        this.#finish(number, sent ? 'taken' : 'rejected');
      } else if (
        has(this.#released, number) ||
        outlet.send(message, message.qos, this.#packetIdOf(number), duplicate)
      ) {
        this.inFlight++;
        if (message.qos === 2) this.#exactlyOnce = (this.#exactlyOnce ?? new Set<number>()).add(number);
      } else this.#finish(number, 'rejected');
    }
  }

  /** The client has a QoS 2 message. False if none with that id is under way. */
  received(packetId: number): boolean {
    const number = this.#numberOf(packetId);
    if (number === undefined || this.#qosOf(number) === 1) return false;
    this.#released.add(number);
    this.listener.progressed();
    this.#release(number);
    return true;
  }

  /** An answer that does not fit the message's QoS and step is passed over. Call `pump` after a run of these. */
  answered(packetId: number, answer: 'taken' | 'declined' | 'completed', refused: boolean): void {
    const number = this.#numberOf(packetId);
    if (number === undefined || (answer === 'completed') !== has(this.#released, number)) return;
    if (this.#qosOf(number) !== (answer === 'taken' ? 2 : 1)) this.#complete(number, refused ? 'rejected' : 'taken');
  }

  /** The outlet is done with a message, by no protocol. */
  settled(packetId: number): void {
    const number = this.#numberOf(packetId);
    if (number !== undefined) this.#complete(number, 'taken');
  }

  #complete(number: number, fate: Fate): void {
    if (number <= this.#queue.position) this.inFlight--;
    if (this.#released.size > 0) this.#released.delete(number);
    this.#exactlyOnce?.delete(number);
    this.#finish(number, fate);
  }

  /** Undefined if a client that has returned answers ahead of the resend. */
  #qosOf(number: number): Qos | undefined {
    if (number > this.#queue.position) return undefined;
    return this.#exactlyOnce?.has(number) ? 2 : 1;
  }

  /** A delivery that has begun is completed [MQTT-3.3.2-5]. If in doubt, only QoS 2 needs that. */
  #isOutdated(message: Message, number: number, duplicate: boolean): boolean {
    const { after, through } = this.#perhapsSent;
    const begun = duplicate && (message.qos === 2 || number <= after || number > through);
    return !begun && message.hasExpired(this.context.calendar.nowMs);
  }

  /** Once released, the client forgets the id, and would take the message again as a new one. So the disk is first. */
  #release(number: number): void {
    const outlet = this.#outlet;
    const release = (): void => outlet?.release?.(this.#packetIdOf(number));
    if (this.durable) this.context.store.whenSynced(release);
    else release();
  }

  #numberOf(packetId: number): number | undefined {
    const next = this.#acknowledged + 1;
    const number = next + ((packetId - this.#packetIdOf(next) + PACKET_IDS) % PACKET_IDS);
    return number <= this.#sent && !has(this.#done, number) ? number : undefined;
  }

  #finish(number: number, fate: Fate): void {
    if (number === this.#acknowledged + 1) {
      do this.#acknowledged++;
      while (this.#done.size > 0 && this.#done.delete(this.#acknowledged + 1));
      this.#queue.free(this.#acknowledged);
    } else this.#done.add(number);
    this.#attempts?.forget(number);
    this.listener.progressed();
    const lender = this.#lenders?.get(number);
    if (!lender) return;
    this.#lenders?.delete(number);
    lender(fate);
  }

  #packetIdOf(number: number): number {
    return ((number - 1) % PACKET_IDS) + this.firstPacketId;
  }
}

/** Most of these sets are empty all the time, and their size is read without a call into the runtime. */
function has(numbers: Set<number>, number: number): boolean {
  return numbers.size > 0 && numbers.has(number);
}
