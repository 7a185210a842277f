import { z } from 'zod';
import { Header } from '../../../topics/extensions.ts';
import { CORRELATION_DATA, splitProperties, userPropertyReader } from '../../headers.ts';
import type { Message } from '../../message.ts';
import { excerptEnd, type Postmark } from '../../postmark.ts';

/** What the objects around a slip's texts take. */
const OVERHEAD_BYTES = 192;

/** As much of a message as it takes to tell its sender that it was not delivered. */
export const slip = z.object({
  clientId: z.string(),
  session: z.int(),
  reliable: z.boolean(),
  topic: z.string(),
  /** The whole property, a character for each byte, or empty. */
  correlation: z.string(),
  messageId: z.string().optional(),
  excerpt: z.string(),
});

export type Slip = z.infer<typeof slip>;

const messageIdIn = userPropertyReader(Header.messageId);

export function slipOf(message: Message): Slip {
  const { buffer, payloadStart, topic, qos } = message;
  const { clientId, session } = message.postmark as Postmark;
  const properties = splitProperties(message);
  return {
    clientId,
    session,
    reliable: qos > 0,
    topic,
    correlation: properties.find(([property]) => property === CORRELATION_DATA)?.toString('latin1') ?? '',
    messageId: properties.map(messageIdIn).find((id) => id !== undefined),
    excerpt: buffer.toString('utf8', payloadStart, excerptEnd(message)),
  };
}

export function bytesOf({ topic, correlation, messageId = '', excerpt }: Slip): number {
  return OVERHEAD_BYTES + topic.length + correlation.length + messageId.length + excerpt.length;
}
