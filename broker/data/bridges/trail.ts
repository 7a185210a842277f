import { hash } from 'node:crypto';
import { crc32 } from 'node:zlib';
import { readHeaders, userPropertyOf } from '../../headers.ts';
import type { Message } from '../../message.ts';

// A message's trail is a user property. It names each remote that the message has come from, and each Skerry broker
// by which it has left a network. It begins with a checksum, because many applications copy a request's properties
// onto their answer, and an answer has been nowhere yet.

export const TRAIL = 'skerry-bridged';
export const MAX_TRAIL = 32;

export function readTrail(text: unknown, topic: string, payload: Buffer): string[] {
  if (typeof text !== 'string') return [];
  const [sum, ...names] = text.split(',', MAX_TRAIL + 1);
  return sum === checksum(topic, payload) ? names.filter((name) => /^[\w-]{1,32}$/.test(name)) : [];
}

export function writeTrail(names: string[], topic: string, payload: Buffer): string {
  return [checksum(topic, payload), ...names].join();
}

export function trailOf(message: Message): string[] {
  if (message.propertiesStart === message.payloadStart) return [];
  return readTrail(userPropertyOf(readHeaders(message), TRAIL), message.topic, message.payload);
}

export function digestOf(content: string | Buffer): string {
  return hash('sha256', content, 'base64url').slice(0, 12);
}

/** No prefix changes the last level of a topic. */
function checksum(topic: string, payload: Buffer): string {
  const sum = crc32(topic.slice(topic.lastIndexOf('/') + 1));
  return (payload.length > 0 ? crc32(payload, sum) : sum).toString(36);
}
