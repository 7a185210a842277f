import { Extension } from '../../../topics/extensions.ts';
import {
  type Address,
  type Destination,
  type Failure,
  GUEST,
  GUEST_TOPIC,
  INBOX_FILTER,
  INBOX_ROOT,
  SERVICE_ROOT,
  topicOf,
} from '../../../topics/services.ts';
import { NO_BYTES } from '../../../wire/bytes.ts';
import type { Context } from '../../context.ts';
import { RESPONSE_TOPIC, splitProperties, userPropertyReader, writeHeaders } from '../../headers.ts';
import { Message, type Qos } from '../../message.ts';
import { type Postmark, readGuest, senderOf } from '../../postmark.ts';
import type { Outbound } from '../outbound.ts';
import type { Session } from '../session.ts';
import type { Sessions } from '../sessions.ts';
import { type Grant, grantOf } from '../subscription.ts';
import { isAnswer } from './answers.ts';
import type { Logins } from './logins.ts';
import type { Reports } from './reports.ts';
import { slipOf } from './slip.ts';

/** An instance that is logging out may have stopped acknowledging. */
const DRAIN_MS = 5000;
/** The word that all know of a logout overtakes messages that wait for their origin's disk. */
const QUIET_MS = 200;
const GUEST_GRANT: Grant = { qos: 1, keepsRetain: false, identifiers: NO_BYTES };
/** As a Response Topic it can only mean the sender, for a client that names the topic on which it waits. */
const GUEST_RESPONSE = writeHeaders({ responseTopic: GUEST_TOPIC });
const senderIn = userPropertyReader(Extension.sender);

interface Recipient {
  session: Session;
  grant: Grant;
  service: string;
  noLocal: boolean;
  calledAtMs?: number;
}

/** A message in a session's queue, whose origin waits for a report. */
interface Charge {
  origin: Postmark;
  address: string;
  service: string;
  queue: Outbound;
  number: number;
  qos: Qos;
}

/** Gives this broker's instances and guests what was picked for them, and reports what becomes of it. */
export class Reception {
  /** The sessions that have sent as guests, on the connection that they have now. Nobody else can be sent to unasked. */
  readonly guests = new Set<Session>();
  readonly #charges = new Map<Session, Set<Charge>>();

  constructor(
    private readonly context: Context,
    private readonly sessions: Sessions,
    private readonly logins: Logins,
    private readonly reports: Reports,
    private readonly destinationOf: (topic: string) => Destination | undefined,
  ) {}

  /** The address at this broker that a message was picked for, if there is one. */
  addressHere({ picks }: Message): string | undefined {
    return picks.find(({ broker }) => broker === this.context.self.identity)?.share;
  }

  /** The session that would have to queue a message on disk, if any would. */
  storingSession(message: Message): Session | undefined {
    const address = message.qos > 0 ? this.addressHere(message) : undefined;
    const session = address === undefined ? undefined : this.#recipient(address)?.session;
    return session?.queuesOnDisk ? session : undefined;
  }

  /** True if it was stored. */
  take(message: Message, address: string, gated: boolean): boolean {
    const origin = message.postmark as Postmark;
    const recipient = this.#recipient(address);
    const failure = this.#failure(message, origin, recipient);
    if (failure) this.reports.failed(origin, address, failure, slipOf(message));
    if (failure || !recipient) return false;
    recipient.calledAtMs = this.context.wheel.nowMs;
    const { session, grant, service } = recipient;
    const letter = letterOf(message, senderOf(origin), service, session.subscriptions.has(INBOX_FILTER));
    letter.identifiers = grant.identifiers;
    if (message.qos === 0) {
      if (!session.deliver(letter, 0, gated, undefined))
        this.reports.failed(origin, address, 'rejected', slipOf(message));
      return false;
    }
    // Whatever its priority, other work would hold up the answers that it needs in order to finish.
    const answerPrefix = session.outlet?.answerPrefix;
    if (answerPrefix !== undefined) letter.expedited = isAnswer(message, answerPrefix);
    const queue = session.queueFor(letter);
    const qos = Math.min(message.qos, grant.qos) as Qos;
    this.#charge(session, { origin, address, service, queue, number: queue.last + 1, qos });
    queue.add(letter, qos, gated, undefined);
    this.sessions.enforceLimit(session);
    return session.durable;
  }

  /** Runs once no more comes for these logins, which are leaving, and they have been sent all that came. */
  whenDrained(session: Session, services: string[], action: () => void): void {
    const { wheel } = this.context;
    const untilMs = wheel.nowMs + DRAIN_MS;
    const check = (): void => {
      if (wheel.nowMs < untilMs && this.#isDraining(session, services)) wheel.watch(0, check);
      else action();
    };
    check();
  }

  /** A persistent session keeps what it has not acknowledged, but no sender is left waiting for that. */
  disconnected(session: Session): void {
    this.guests.delete(session);
    for (const { origin, address, queue, number, qos } of this.#charges.get(session) ?? []) {
      const kept = !session.ended && qos > 0;
      this.reports.failed(origin, address, kept ? 'parked' : queue.wasSent(number) ? 'unacknowledged' : 'gone');
    }
    this.#charges.delete(session);
  }

  #recipient(address: string): Recipient | undefined {
    const { service = '', instance = '' } = this.destinationOf(address) ?? {};
    if (service !== GUEST) return this.logins.get(service, instance);
    const guest = readGuest(instance);
    const session = this.sessions.clients.get(guest.clientId);
    if (session?.id !== guest.session || !this.guests.has(session)) return undefined;
    const subscription = session.subscriptions.get(GUEST_TOPIC);
    return { session, service, noLocal: false, grant: subscription ? grantOf([subscription]) : GUEST_GRANT };
  }

  #isDraining(session: Session, services: string[]): boolean {
    const { nowMs } = this.context.wheel;
    const leaving = services
      .flatMap((service) => this.logins.get(service, session.clientId) ?? [])
      .filter(({ state }) => state === 'leaving');
    if (leaving.some(({ calledAtMs = Number.NEGATIVE_INFINITY }) => nowMs - calledAtMs < QUIET_MS)) return true;
    const names = new Set(leaving.map(({ service }) => service));
    for (const { service, queue, number } of this.#charges.get(session) ?? []) {
      if (names.has(service) && !queue.wasSent(number)) return true;
    }
    return false;
  }

  #failure(message: Message, origin: Postmark, recipient: Recipient | undefined): Failure | undefined {
    const { calendar, counters, self } = this.context;
    if (message.hasExpired(calendar.nowMs)) {
      counters.outdated++;
      return 'expired';
    }
    if (!recipient) return 'gone';
    // [MQTT-3.8.3-3]
    const own = origin.broker === self.identity && origin.session === recipient.session.id;
    return own && recipient.noLocal ? 'rejected' : undefined;
  }

  #charge(session: Session, charge: Charge): void {
    const { origin, address, queue, number } = charge;
    const charges = this.#charges.get(session) ?? new Set();
    this.#charges.set(session, charges.add(charge));
    queue.onDone(number, (fate) => {
      if (this.#charges.get(session) !== charges || !charges.delete(charge)) return;
      if (fate === 'taken') this.reports.taken(origin, address);
      else this.reports.failed(origin, address, fate);
    });
  }
}

/** The message as its recipient gets it. Whatever else claims to be the sender's address is taken off. */
function letterOf(message: Message, from: Address, service: string, inbox: boolean): Message {
  const sender = topicOf(from);
  const given = splitProperties(message).filter(
    (property) => senderIn(property) === undefined && !property.equals(GUEST_RESPONSE),
  );
  const responseTopic = given.some(([property]) => property === RESPONSE_TOPIC) ? undefined : sender;
  const added = writeHeaders({ responseTopic, userProperties: [[Extension.sender, sender]] });
  const topic = inbox ? `${INBOX_ROOT}/${service}${sender.slice(SERVICE_ROOT.length)}` : topicOf({ service });
  const { qos, expiresAtMs, expedited } = message;
  return Object.assign(Message.of(topic, message.payload, Buffer.concat([added, ...given])), {
    qos,
    expiresAtMs,
    expedited,
  });
}
