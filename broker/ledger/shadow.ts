import { hash } from 'node:crypto';
import type { TopicNames } from '../../topics/topic-names.ts';
import { Message } from '../message.ts';
import type { Entry } from './entry.ts';

// The last Notify of a topic is kept as a retained message under another name, its shadow.

const PREFIX = '$SYS/current/';

/** A name that no client can reach, for a retained message whose payload is a whole message of this topic. */
export function shadowOf(topic: string): string {
  return PREFIX + hash('sha256', topic, 'base64url');
}

/** The topic that a retained value was published to. */
export function topicOf({ key, value }: Pick<Entry, 'key' | 'value'>, names: TopicNames): string {
  if (!key.startsWith(PREFIX)) return key;
  const shadow = new Message().read(value, 0, names);
  return shadow.empty ? key : shadow.read(value, shadow.payloadStart, names).topic;
}
