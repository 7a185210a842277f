import { ByteWriter, NO_BYTES } from '../../wire/bytes.ts';
import type { Criteria } from '../criteria.ts';
import type { Qos } from '../message.ts';

export const SUBSCRIPTION_IDENTIFIER = 0x0b;

export interface Subscription {
  qos: Qos;
  /** The session's own publishes do not come back. */
  noLocal: boolean;
  /** Live messages keep the retain flag that they were published with. */
  keepsRetain: boolean;
  /** It takes retained messages. */
  replays: boolean;
  /** 0 is none. */
  identifier: number;
  criteria: Criteria | undefined;
}

export function isAlike(one: Subscription, other: Subscription): boolean {
  return (
    one.qos === other.qos &&
    one.noLocal === other.noLocal &&
    one.keepsRetain === other.keepsRetain &&
    one.replays === other.replays &&
    one.identifier === other.identifier &&
    one.criteria === other.criteria
  );
}

/** How a session gets one copy of a message for all of its subscriptions that match. */
export interface Grant {
  qos: Qos;
  keepsRetain: boolean;
  /** As MQTT 5 properties. */
  identifiers: Buffer;
}

export function grantOf(subscriptions: Subscription[]): Grant {
  let qos: Qos = 0;
  let out: ByteWriter | undefined;
  for (const subscription of subscriptions) {
    if (subscription.qos > qos) qos = subscription.qos;
    if (subscription.identifier === 0) continue;
    out ??= new ByteWriter();
    out.byte(SUBSCRIPTION_IDENTIFIER);
    out.varint(subscription.identifier);
  }
  return {
    qos,
    keepsRetain: subscriptions.some(({ keepsRetain }) => keepsRetain),
    identifiers: out?.take() ?? NO_BYTES,
  };
}
