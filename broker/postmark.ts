import { type Address, GUEST } from '../topics/services.ts';
import type { ByteReader, ByteWriter } from '../wire/bytes.ts';

/** Who has sent a message to a service. */
export interface Postmark {
  service: string;
  cluster: string;
  broker: string;
  clientId: string;
  session: number;
  /** The number by which its origin follows it, or 0 at QoS 0. */
  ticket: number;
}

/** The topic and the pick of a report, which tells an origin what has become of its messages. It is no address. */
export const REPORT = '$service/-';

const EXCERPT_BYTES = 64;

/** Where the part of a payload ends that a notice quotes. */
export function excerptEnd({ payloadStart, end }: { payloadStart: number; end: number }): number {
  return Math.min(end, payloadStart + EXCERPT_BYTES);
}

/** No directory lists a guest, so its address names its broker. It names its session, since client ids change hands. */
export function senderOf({ service, cluster, broker, clientId, session }: Postmark): Address {
  return { service, cluster, instance: service === GUEST ? `${broker}:${session.toString(36)}:${clientId}` : clientId };
}

export function readGuest(instance: string): Pick<Postmark, 'broker' | 'session' | 'clientId'> {
  const [broker = '', session = '', ...rest] = instance.split(':');
  return { broker, session: Number.parseInt(session, 36), clientId: rest.join(':') };
}

export function writePostmark(out: ByteWriter, postmark: Postmark): void {
  for (const text of [postmark.service, postmark.cluster, postmark.broker, postmark.clientId]) out.text(text);
  out.varint(postmark.session);
  out.varint(postmark.ticket);
}

export function readPostmark(reader: ByteReader): Postmark {
  return {
    service: reader.text(),
    cluster: reader.text(),
    broker: reader.text(),
    clientId: reader.text(),
    session: reader.varint(),
    ticket: reader.varint(),
  };
}
