import { MEMBERS_TOPIC, TEMPORARY_ROOT, TRANSACTION_TOPIC } from '../../topics/extensions.ts';
import { DOLLAR, isShared, isTopic, isUnder } from '../../topics/filters.ts';
import { GUEST_TOPIC, INBOX_ROOT, isAboutServices, isService, NOTICES_TOPIC, topicOf } from '../../topics/services.ts';
import type { Permit } from '../access/permit.ts';
import type { Context } from '../context.ts';
import { isSystem } from './system-topics.ts';

// What the rules allow, less what the broker reserves. Every door asks here.

export function mayPublish(permit: Permit, topic: string): boolean {
  return !(topic.charCodeAt(0) === DOLLAR && isReserved(topic)) && permit.mayPublish(topic);
}

/** A `shared` subscription needs the right to every topic of its filter. Those of services are not judged here. */
export function maySubscribe(permit: Permit, filter: string, shared = false): boolean {
  if (isOfServices(filter) || (filter.startsWith(`${TEMPORARY_ROOT}/`) && !isTopic(filter))) return false;
  return shared ? permit.mayShare(filter) : permit.maySubscribe(filter);
}

/** What comes back to a sender needs no right, and an inbox needs that of its service. */
export function mayReceive(permit: Permit, topic: string): boolean {
  if (topic.charCodeAt(0) !== DOLLAR) return permit.mayReceive(topic);
  if (isUnder(INBOX_ROOT, topic)) return mayReceive(permit, topicOf({ service: topic.split('/', 2)[1] as string }));
  return isReturnTopic(topic) || permit.mayReceive(topic);
}

export function isReturnTopic(topic: string): boolean {
  return topic === NOTICES_TOPIC || topic === GUEST_TOPIC;
}

export function isOfServices(filter: string): boolean {
  return isService(filter) || isAboutServices(filter);
}

/** Whether other brokers have to know of a subscription to it. */
export function isRouted(filter: string): boolean {
  return filter.charCodeAt(0) !== DOLLAR || !(isSystem(filter) || isOfServices(filter));
}

/** Counts a refusal for want of a right, and logs it once a minute for each client. */
export function noteDenial({ counters, warnings }: Context, who: string, line: string): void {
  counters.denied++;
  warnings.warn(`denied ${who}`, line);
}

function isReserved(topic: string): boolean {
  return (
    isSystem(topic) ||
    isShared(topic) ||
    isAboutServices(topic) ||
    topic === MEMBERS_TOPIC ||
    topic === TRANSACTION_TOPIC
  );
}
