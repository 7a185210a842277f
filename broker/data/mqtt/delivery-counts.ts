import type { IDisconnectPacket } from 'mqtt-packet';
import { Extension, Header } from '../../../topics/extensions.ts';
import { userProperty } from '../../../topics/typed-properties.ts';
import { writeHeaders } from '../../headers.ts';
import type { Message } from '../../message.ts';

// For clients that ask how often a message was delivered.

/** A message that is being sent again, with its count. */
export function withDeliveryCount(message: Message): Message {
  const count = writeHeaders({ userProperties: [[Header.deliveryCount, String(message.attempts + 1)]] });
  return Object.assign(message.copy(), { identifiers: Buffer.concat([message.identifiers, count]) });
}

/** How often the application had each message in flight. Once, unless the client says otherwise as it leaves. */
export function readGiven(disconnect: IDisconnectPacket | undefined): (packetId: number) => number {
  const text = userProperty(disconnect?.properties, Extension.given);
  if (text === undefined) return () => 1;
  const pairs = text.matchAll(/(\d{1,5})=(\d{1,9})/g);
  const given = new Map(Array.from(pairs, ([, packetId, count]) => [Number(packetId), Number(count)]));
  return (packetId) => given.get(packetId) ?? 0;
}
