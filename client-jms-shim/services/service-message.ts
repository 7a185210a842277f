import type { Address } from '../../topics/services.ts';
import { decode, stampsOf } from '../message/decode.ts';
import type { Arrival, ReceivedMessage } from '../message/message.ts';
import type { Publication } from '../mqtt/publication.ts';
import type { Dispatch } from '../sending/producer.ts';
import { replyFor } from '../sending/reply.ts';
import { senderOf } from './addresses.ts';

/** `reply` goes to the sender, unless that has asked for another topic. */
export type ServiceMessage = ReceivedMessage & {
  /** Set by the broker. The service of a sender that has not logged in is `-`. */
  readonly sender: Address;
};

export function serviceMessageOf(
  publication: Publication,
  replies: Pick<Dispatch, 'send'>,
  acknowledge: () => void,
): ServiceMessage {
  const message = decode(publication);
  const stamps = stampsOf(publication, undefined);
  const arrival: Omit<Arrival, keyof typeof stamps> = {
    deliveryCount: 1,
    redelivered: false,
    acknowledge: async () => acknowledge(),
    reply: replyFor(message, replies),
  };
  return Object.assign(message, stamps, arrival, { sender: senderOf(publication) });
}
