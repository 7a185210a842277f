import { isTopic, isUnder } from './filters.ts';

// The topics of named services, and what is said on them. docs/services.md describes it.

/** To subscribe to `$service/NAME` is to log in. Every address begins so. */
export const SERVICE_ROOT = '$service';
/** `$presence/NAME` has a JSON list of `Presence`. */
export const PRESENCE_ROOT = '$presence';
/** Who subscribes to `$inbox/#` gets its messages on `$inbox/NAME/SERVICE/CLUSTER/INSTANCE`, which names the sender. */
export const INBOX_ROOT = '$inbox';
export const INBOX_FILTER = `${INBOX_ROOT}/#`;
/** It has a `Notice` as JSON, and needs no subscription. */
export const NOTICES_TOPIC = '$notices';

/** The service in the address of a sender that has not logged in. */
export const GUEST = '-';
/** Replies reach a guest on it. */
export const GUEST_TOPIC = `${SERVICE_ROOT}/${GUEST}`;
/** In place of a cluster: the sender's own, and each that has the service. */
export const HERE = '.';
export const EVERYWHERE = '*';

export const MAX_SERVICE_BYTES = 128;
export const MAX_INSTANCE_BYTES = 256;

export interface Address {
  service: string;
  cluster: string;
  /** A client id. */
  instance: string;
}

/** What is left out is the broker's to choose. */
export interface Destination {
  service: string;
  cluster?: string;
  instance?: string;
}

/** An instance that is online. */
export interface Presence extends Address {
  /** The topic that reaches it. */
  address: string;
  /** The name of the broker that it is logged in at. */
  broker: string;
  /** When it logged in, in microseconds of network time. It differs for each login. */
  since: number;
}

/**
 * `offline`, `gone` and `expired` have not reached the instance, and never will. `rejected` cannot be given to it, or
 * was refused by it. `unacknowledged` and `unreachable` may have been handled. `parked` waits in a persistent session.
 */
export type Failure = 'offline' | 'gone' | 'expired' | 'rejected' | 'unacknowledged' | 'unreachable' | 'parked';

/** A message has not been taken. The notice has its Correlation Data. */
export interface Undelivered {
  type: 'undelivered';
  reason: Failure;
  text: string;
  /** As it was published. */
  topic: string;
  /** The instance that was chosen, if any was. */
  address?: string;
  /** Its JMSMessageID. */
  messageId?: string;
  /** The start of its payload, as UTF-8. */
  excerpt: string;
}

/** The broker has ended a login, and the subscription with it. */
export interface LoggedOut {
  type: 'logged-out';
  service: string;
  text: string;
}

export type Notice = Undelivered | LoggedOut;

export function isService(topic: string): boolean {
  return isUnder(SERVICE_ROOT, topic);
}

/** Each broker writes these topics itself, for its own clients. */
export function isAboutServices(topic: string): boolean {
  return topic[0] === '$' && [PRESENCE_ROOT, INBOX_ROOT, NOTICES_TOPIC].some((root) => isUnder(root, topic));
}

/** One level of a topic, without control characters. */
export function isServiceName(name: string): boolean {
  return name !== GUEST && isTopic(name) && !/[/\p{Cc}]/u.test(name) && Buffer.byteLength(name) <= MAX_SERVICE_BYTES;
}

export function topicOf({ service, cluster, instance }: Destination): string {
  const topic = `${SERVICE_ROOT}/${service}`;
  if (cluster === undefined) return topic;
  return instance === undefined ? `${topic}/${cluster}` : `${topic}/${cluster}/${escapeLevel(instance)}`;
}

export function presenceTopicOf(service: string): string {
  return `${PRESENCE_ROOT}/${service}`;
}

/** Undefined if the topic is no address. A client id's slashes need no escape, since it comes last. */
export function destinationOf(topic: string): Destination | undefined {
  const [, service = '', cluster, instance] = /^\$service\/([^/]+)(?:\/([^/]+)(?:\/(.+))?)?$/s.exec(topic) ?? [];
  const named = instance !== undefined;
  if (!(isServiceName(service) || (service === GUEST && named)) || (cluster === EVERYWHERE && named)) return undefined;
  return { service, cluster, instance: instance && unescapeLevel(instance) };
}

function escapeLevel(text: string): string {
  return /[%/+#]/.test(text) ? text.replace(/[%/+#]/g, encodeURIComponent) : text;
}

function unescapeLevel(level: string): string {
  return level.replace(/%(25|2F|2B|23)/gi, decodeURIComponent);
}
