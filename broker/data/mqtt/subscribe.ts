import type { ISubackPacket, ISubscribePacket, IUnsubackPacket, IUnsubscribePacket } from 'mqtt-packet';
import { isFilter } from '../../../topics/filters.ts';
import type { ClientsTable } from '../clients-table.ts';
import type { Session } from '../session.ts';
import { Reason, type Version, Violation } from './codes.ts';
import { checkText } from './cold-packets.ts';

export function subscribe(
  table: ClientsTable,
  session: Session,
  { messageId, subscriptions, properties }: ISubscribePacket,
  bytes: Buffer,
  version: Version,
): ISubackPacket {
  checkRequest(
    messageId,
    subscriptions.map(({ topic }) => topic),
    bytes,
  );
  if (properties?.subscriptionIdentifier !== undefined) {
    throw new Violation(Reason.subscriptionIdentifiersNotSupported, 'subscription identifiers are not supported');
  }
  const granted = subscriptions.map(({ topic: filter, qos, nl: noLocal = false }) => {
    const code = refusalOf(filter) ?? (table.subscribe(session, filter, { qos, noLocal }) ? qos : Reason.quotaExceeded);
    return version === 5 ? code : Math.min(code, Reason.failure);
  });
  return { cmd: 'suback', messageId, granted };
}

export function unsubscribe(
  table: ClientsTable,
  session: Session,
  { messageId, unsubscriptions }: IUnsubscribePacket,
  bytes: Buffer,
): IUnsubackPacket {
  checkRequest(messageId, unsubscriptions, bytes);
  const granted = unsubscriptions.map((filter) =>
    table.unsubscribe(session, filter) ? Reason.success : Reason.noSubscriptionExisted,
  );
  return { cmd: 'unsuback', messageId, granted };
}

function refusalOf(filter: string): number | undefined {
  if (!isFilter(filter)) return Reason.topicFilterInvalid;
  return filter.startsWith('$share/') ? Reason.sharedSubscriptionsNotSupported : undefined;
}

/** [MQTT-2.2.1-3, MQTT-3.8.3-2, MQTT-3.10.3-2] */
function checkRequest(packetId: number | undefined, filters: string[], bytes: Buffer): void {
  if (!packetId || filters.length === 0) throw new Violation(Reason.protocolError, 'a request has no id or no filter');
  for (const filter of filters) checkText(filter, bytes);
}
