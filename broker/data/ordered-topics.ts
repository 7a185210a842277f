import { Extension } from '../../topics/extensions.ts';
import { sharedFilter } from '../../topics/filters.ts';
import { isOrdered } from '../../topics/ordered.ts';
import { ByteWriter } from '../../wire/bytes.ts';
import type { Numbered, Obstacle, OrderedDelivery, Outcome, Routing, Sender } from '../boundary.ts';
import type { Context } from '../context.ts';
import { userPropertyHead } from '../headers.ts';
import { eachMessage, Message } from '../message.ts';
import type { Destinations, Distributor, Way } from './distributor.ts';
import type { Session } from './session.ts';

const NUMBER_HEAD = userPropertyHead(Extension.sequence);

/** Takes what is published to ordered topics into the sequence, and gives the sequence to this broker's sessions. */
export class OrderedTopics implements Way, OrderedDelivery {
  readonly #message = new Message();
  /** All of a transaction is addressed before any of it is sent. */
  #joined = false;

  constructor(
    private readonly context: Context,
    private readonly routing: Routing,
    private readonly here: Destinations,
    private readonly distributor: Pick<Distributor, 'distribute' | 'hasRoom' | 'pick' | 'read'>,
  ) {}

  address(message: Message, admitted: boolean): Obstacle | undefined {
    this.#joined = false;
    if (admitted) return undefined;
    const fits = this.distributor.hasRoom(message, this.here.table.targets(message.topic));
    return fits ? this.routing.ordered.obstacle(message) : 'refused';
  }

  send(message: Message, publisher: Session | undefined): Outcome {
    message.expedited = false;
    this.routing.ordered.add(message, publisher?.clientId ?? null, this.#joined);
    this.#joined = true;
    this.context.counters.published++;
    return 'unordered';
  }

  pick(messages: Buffer): Buffer {
    const out = new ByteWriter(messages.length);
    for (const message of eachMessage(messages, this.context.topics)) {
      this.distributor.pick(message);
      message.write(out, message.qos);
    }
    return out.take();
  }

  deliver({ first, stamp, messages, skewMs }: Numbered, senders: Sender[] | undefined, keeps: boolean): void {
    const { table, retained, restorePoint } = this.here;
    const old = restorePoint.isAfterEntry(stamp);
    const publishers = senders && this.#publishers(senders);
    const message = this.#message;
    for (let index = 0, offset = 0; offset < messages.length; index++) {
      const readable = this.distributor.read(message, messages, offset);
      const publisher = publishers?.next().value;
      offset = message.end;
      if (!readable) continue;
      const targets = table.targets(message.topic);
      if (targets.length === 0 && !message.retain && message.picks.length === 0) continue;
      addNumber(message, first + index);
      message.convertExpiry(skewMs);
      if (message.retain) retained.noteOrdered(message, stamp + 2 * index, keeps);
      this.distributor.distribute(message, old ? restorePoint.narrow(message, targets) : targets, publisher, true);
    }
  }

  broken(cause: string): void {
    const { sessions } = this.here;
    this.context.logger.warn(cause);
    for (const session of [...sessions.clients.values(), ...sessions.mailboxes.values()]) {
      const missed = [...session.subscriptions].some(
        ([filter, { qos }]) => qos > 0 && isOrdered(sharedFilter(filter) ?? filter),
      );
      if (missed) sessions.lose(session, cause);
    }
  }

  makeRoom(): void {
    this.here.sessions.makeRoom();
  }

  /** One for each message. */
  *#publishers(senders: Sender[]): Generator<Session | undefined, undefined> {
    for (const { clientId, count } of senders) {
      const session = clientId === null ? undefined : this.here.sessions.clients.get(clientId);
      for (let left = count; left > 0; left--) yield session;
    }
  }
}

/** As the first user property, so that it stands before any of that name that came by another door. */
function addNumber(message: Message, number: number): void {
  const { buffer, topicStart, topicEnd, propertiesStart, payloadStart, end } = message;
  const digits = String(number);
  const out = new ByteWriter(message.bytes + NUMBER_HEAD.length);
  out.bytes(buffer, topicStart, topicEnd);
  message.topicStart = 0;
  message.topicEnd = message.propertiesStart = out.length;
  out.bytes(NUMBER_HEAD);
  out.uint16(digits.length);
  for (let at = 0; at < digits.length; at++) out.byte(digits.charCodeAt(at));
  message.payloadStart = out.length + payloadStart - propertiesStart;
  out.bytes(buffer, propertiesStart, end);
  message.end = out.length;
  message.buffer = out.take();
}
