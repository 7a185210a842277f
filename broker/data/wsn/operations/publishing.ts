import { setTimeout as sleep } from 'node:timers/promises';
import { declare, NO_TOPIC, type Notification, NS } from '../../../../topics/documents/index.ts';
import { isOrdered } from '../../../../topics/ordered.ts';
import { Refusal } from '../../../../wire/http/api.ts';
import { Markup, quote, xml } from '../../../../wire/xml/index.ts';
import { EVERYTHING } from '../../../access/client-permit.ts';
import type { Outcome } from '../../../boundary.ts';
import type { Message } from '../../../message.ts';
import { mayPublish } from '../../rights.ts';
import { isSystem } from '../../system-topics.ts';
import { diskTrouble } from '../disk.ts';
import { messageOf, payloadOf, readVia, VIA } from '../messages.ts';
import type { Parts } from '../parts.ts';
import type { Inlet } from '../resources/registration.ts';
import { NOT_YET_ORDERED, SoapFault } from '../soap/fault.ts';
import type { Visit } from '../visit.ts';
import { type Call, denial, noRoom, reserved } from './call.ts';

// Notify and GetCurrentMessage.

const RETRY_MS = 20;
const PATIENCE_MS = 10_000;

export function notify(call: Call, notifications: Notification[]): Promise<void> {
  for (const { topic = NO_TOPIC } of notifications) {
    if (!mayPublish(EVERYTHING, topic)) throw reserved(topic);
    if (!mayPublish(call.caller.permit, topic)) throw call.deny('publish to', topic);
  }
  return publish(call.parts, call.visit, notifications);
}

export function notifyAtInlet(parts: Parts, visit: Visit, inlet: Inlet, given: Notification[]): Promise<void> {
  const detail = 'wsnt:TopicNotSupportedFault';
  const notifications = given.map((each) => ({ ...each, topic: each.topic ?? inlet.onlyTopic ?? NO_TOPIC }));
  for (const { topic } of notifications) {
    if (!inlet.offers(topic)) {
      const cause =
        topic === NO_TOPIC ? 'a message has no Topic, and several are registered' : `${quote(topic)} is not registered`;
      parts.warnings.warn(inlet.id, `refusing a Notify for /wsn/registrations/${inlet.state.registration}: ${cause}`);
      throw new SoapFault(`${cause}: name a registered topic in each message`, { detail });
    }
    if (!mayPublish(inlet.permit, topic)) {
      throw new SoapFault(denial(parts, inlet.state.user, 'publish to', topic), { detail, status: 403 });
    }
  }
  return publish(parts, visit, notifications);
}

/** All or none. It answers once they are safe, and those of ordered topics have their numbers. */
async function publish(parts: Parts, visit: Visit, notifications: Notification[]): Promise<void> {
  const { context, data } = parts;
  await new Promise<void>((resolve) => data.routing.whenReady(resolve));
  const via = readVia(visit.request.headers[VIA]?.toString());
  if (via.some((broker) => data.routing.site.knows(broker))) {
    context.counters.looped += notifications.length;
    const cure = 'one subscription at any broker gets the messages of all, so end any that only joins two of them';
    parts.warnings.warn('loop', `a Notify has come from this network, and is not published in it again: ${cure}`);
  } else {
    const messages = notifications.map((notification) => messageOf(notification, via));
    const outcome = await distribute(parts, messages);
    const overdue = outcome === 'unordered' && !(await parts.waitingRoom.wait(visit.release()));
    await context.store.synced();
    if (overdue) throw notYetOrdered();
  }
  await visit.send(202);
}

async function distribute({ context, data, turns }: Parts, messages: Message[]): Promise<Outcome> {
  const { clock, limits, store } = context;
  if (messages.some(({ bytes }) => bytes > limits.maxPacketBytes)) {
    throw new Refusal(
      413,
      `a message is larger than ${limits.maxPacketBytes} bytes: send less, or raise --max-packet-bytes`,
    );
  }
  for (const untilMs = clock.nowMs() + PATIENCE_MS; clock.nowMs() < untilMs; await sleep(RETRY_MS)) {
    await turns.take();
    const outcome = store.congested && !store.failure ? 'deferred' : data.distributor.publishAll(messages, undefined);
    if (outcome === 'deferred') continue;
    if (outcome === 'refused') throw noRoom(diskTrouble(store) ?? "the broker's log or disk has no room");
    const lasts = new Map(messages.map((message) => [message.topic, message]));
    // Of an ordered topic, only the sequence says which is the last.
    for (const [topic, last] of lasts) if (!isOrdered(topic)) data.current.note(last);
    return outcome;
  }
  throw new Refusal(503, 'the broker is busy, and has taken none of the messages: try again', { 'retry-after': '5' });
}

function notYetOrdered(): SoapFault {
  const reason =
    'the messages are taken, and those of ordered topics will get their numbers when ordering goes on: do not send them again';
  return new SoapFault(reason, { code: 'Receiver', subcodes: [NOT_YET_ORDERED] });
}

export async function getCurrentMessage(call: Call, topic: string): Promise<void> {
  const { data, renderer, turns } = call.parts;
  // The current messages of all other topics are kept below $SYS.
  if (isSystem(topic)) throw reserved(topic);
  if (!call.caller.permit.mayReceive(topic)) throw call.deny('read', topic);
  const message = await new Promise<Message | undefined>((resolve) =>
    data.routing.whenReady(() => data.current.fetch(topic, resolve)),
  );
  if (!message) {
    const awaited = isOrdered(topic) ? 'a retained message' : 'a Notify, or a retained message';
    const reason = `the topic ${quote(topic)} has no current message: wait for ${awaited}`;
    throw new SoapFault(reason, { detail: 'wsnt:NoCurrentMessageOnTopicFault' });
  }
  await turns.take();
  const { source, namespace } = await renderer.element(payloadOf(message));
  const element = new Markup(source);
  // The response's schema admits only elements that have a namespace, and another than its own.
  const fits = namespace !== '' && namespace !== NS.wsnt;
  await call.reply(fits ? element : xml`<sk:Element${declare('sk')}>${element}</sk:Element>`);
}
