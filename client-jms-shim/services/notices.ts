// The errors for a message to a service that was not delivered, whether a notice or its PUBACK says so.

import { type Failure, isService, NOTICES_TOPIC, type Notice, type Undelivered } from '../../topics/services.ts';
import { NoRespondersError, UndeliveredError } from '../errors.ts';
import { jsonIn, type Publication } from '../mqtt/publication.ts';
import type { Outcome } from '../sending/outbox.ts';

const AGAIN_IF_HARMLESS = 'send it again only if handling it twice does no harm';

const CURES: Record<Failure, string> = {
  offline: 'start an instance, and send it again',
  gone: 'send it again',
  expired: 'send it again, with a longer time to live',
  rejected: "see the instance's errors, and the access rules",
  unacknowledged: AGAIN_IF_HARMLESS,
  unreachable: AGAIN_IF_HARMLESS,
  parked: 'it arrives when the instance returns',
};

export function noticeIn({ topic, payload }: Publication): Notice | undefined {
  return topic === NOTICES_TOPIC ? ((jsonIn(payload) ?? undefined) as Notice | undefined) : undefined;
}

export function undelivered(notice: Undelivered): UndeliveredError {
  const { topic, text, reason } = notice;
  return new UndeliveredError(`a message to ${topic} was not delivered (${text}): ${CURES[reason]}`, notice);
}

/** For a caller that still waits, to whom `offline` is the same as an acknowledgement that says so. */
export function failureOf(notice: Undelivered): NoRespondersError | UndeliveredError {
  return notice.reason === 'offline' ? nobodyAt(notice.topic) : undelivered(notice);
}

/** A topic may well have no subscriber, but a message to a service is meant for somebody. */
export function checkHeard(outcome: Outcome, mqttTopic: string): void {
  if (outcome === 'unheard' && isService(mqttTopic)) throw nobodyAt(mqttTopic);
}

/** For a message that the broker had nobody to give to. */
export function nobodyAt(mqttTopic: string, name = mqttTopic): NoRespondersError {
  return new NoRespondersError(
    isService(mqttTopic)
      ? `nobody is online at ${name}: start an instance, or check the address with "skerry services"`
      : `nobody subscribes to ${name}: start a responder, or check the topic`,
  );
}
