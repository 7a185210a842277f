import { checkOptions } from '../checks.ts';
import { InvalidDestinationError } from '../errors.ts';
import type { Arrival, Message } from '../message/message.ts';
import { type Dispatch, PRODUCER_OPTIONS } from './producer.ts';

/** The `reply` of a message that has arrived. Without a correlation id of its own, its message id is given back. */
export function replyFor(message: Message & Partial<Arrival>, dispatch: Pick<Dispatch, 'send'>): Arrival['reply'] {
  return async (body, options = {}) => {
    checkOptions('reply', options, PRODUCER_OPTIONS);
    const { replyTo, correlationId = message.messageId } = message;
    if (!replyTo) throw new InvalidDestinationError('the message has no replyTo: answer only those that have one');
    return dispatch.send(body, replyTo, { correlationId, ...options });
  };
}
