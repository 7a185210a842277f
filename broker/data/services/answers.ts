import { Extension } from '../../../topics/extensions.ts';
import { destinationOf } from '../../../topics/services.ts';
import { CORRELATION_DATA, splitProperties, textIn, userPropertyReader } from '../../headers.ts';
import type { Message } from '../../message.ts';

// An instance may need answers to finish its work, so they must not wait behind that work.

const frameIn = userPropertyReader(Extension.frame);

/** Whether it is a frame of a conversation, or a reply to a client whose Correlation Data begins with `prefix`. */
export function isAnswer(message: Message, prefix: string): boolean {
  const properties = splitProperties(message);
  if (replyIdOf(message, properties)?.startsWith(prefix)) return true;
  return properties.some((property) => frameIn(property) !== undefined);
}

/** As much as the sender's broker can tell. */
export function mayBeAnswer(message: Message): boolean {
  return replyIdOf(message, splitProperties(message)) !== undefined;
}

/** The Correlation Data, if the message goes to a whole address, as replies do. */
function replyIdOf({ topic }: Message, properties: Buffer[]): string | undefined {
  if (destinationOf(topic)?.instance === undefined) return undefined;
  const correlation = properties.find(([property]) => property === CORRELATION_DATA);
  return correlation && textIn(correlation);
}
