// The messages that a conversation is made of. docs/conversations.md describes them.

import { Extension } from '../../../topics/extensions.ts';
import { userProperty } from '../../../topics/typed-properties.ts';
import { numericHeader } from '../../message/decode.ts';
import { correlationOf, jsonIn, type Publication } from '../../mqtt/publication.ts';
import { senderTopicOf } from '../addresses.ts';

/** The user properties of a frame. */
export const FrameProperty = {
  kind: Extension.frame,
  /** The receiver's id. The sender's is the Correlation Data, which a notice has too. */
  to: 'skerry-conversation',
  number: 'skerry-number',
  /** On the first of several fragments, the size of the whole payload. */
  bytes: 'skerry-bytes',
  /** A flag on the same, in place of the Payload Format Indicator. */
  text: 'skerry-text',
} as const;

/** So many `continue` frames may be sent beyond those that the receiver has credited. */
export const WINDOW_FRAMES = 64;

const SMALLEST_PACKET_BYTES = 1024;
const MAX_ID_LENGTH = 64;
/** It fits the smallest packet, beside the addresses. */
const MAX_REASON_BYTES = 256;

export type Kind = 'begin' | 'confirm' | 'continue' | 'credit' | 'probe' | 'end' | 'ended' | 'abort';

/** What a frame carries, besides its head. */
export type Content = Pick<Publication, 'payload' | 'properties'>;

export interface Head {
  kind: Kind;
  /** The topic of the other end. */
  peer: string;
  /** The ids of the conversation at the sender and at the receiver. */
  from: string;
  to: string | undefined;
  number: number | undefined;
}

export interface Frame extends Head {
  publication: Publication;
}

/** What one end takes, as it says in `begin` or `confirm`. */
export interface Limits {
  packetBytes: number;
  messageBytes: number;
}

export function readFrame(publication: Publication): Frame | undefined {
  const kind = userProperty(publication.properties, FrameProperty.kind) as Kind | undefined;
  if (kind === undefined) return undefined;
  return {
    kind,
    peer: senderTopicOf(publication),
    from: correlationOf(publication) ?? '',
    to: userProperty(publication.properties, FrameProperty.to),
    number: numericHeader(publication, FrameProperty.number),
    publication,
  };
}

/** An id goes back as a user property, and a broker closes the connection over a bad one. */
export function isId(id: string): boolean {
  return id.length <= MAX_ID_LENGTH && /^[!-~]+$/.test(id);
}

export function writeFrame({ kind, peer, from, to, number }: Head, { payload, properties }: Content): Publication {
  const userProperties: Record<string, string | string[]> = { ...properties.userProperties };
  userProperties[FrameProperty.kind] = kind;
  if (to !== undefined) userProperties[FrameProperty.to] = to;
  if (number !== undefined) userProperties[FrameProperty.number] = String(number);
  const correlationData = Buffer.from(from);
  return { topic: peer, payload, qos: 1, properties: { ...properties, correlationData, userProperties } };
}

export function textContent(text = ''): Content {
  return { payload: Buffer.from(text), properties: {} };
}

export function reasonContent(reason: string): Content {
  const payload = Buffer.alloc(MAX_REASON_BYTES);
  return { payload: payload.subarray(0, payload.write(reason)), properties: {} };
}

/** A limit that is missing or makes no sense is the safe one. */
export function limitsIn({ publication }: Frame): Limits {
  const said: Partial<Limits> = jsonIn(publication.payload) ?? {};
  return {
    packetBytes: Math.max(Number(said.packetBytes) || 0, SMALLEST_PACKET_BYTES),
    messageBytes: Number(said.messageBytes) || Infinity,
  };
}
