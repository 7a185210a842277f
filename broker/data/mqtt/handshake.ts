import type { IConnackPacket, IConnectPacket } from 'mqtt-packet';
import { MalformedError } from '../../../wire/bytes.ts';
import type { Context } from '../../context.ts';
import { Reason, type Version, Violation } from './codes.ts';
import { checkText } from './cold-packets.ts';

/** MQTT 3.1.1 has no expiry of its own for a persistent session. */
const PERSISTENT_EXPIRY_S = 30 * 24 * 3600;
/** The most unacknowledged messages to a client, unless it asks for fewer. */
const WINDOW = 4096;

/** What a client and the broker agree on in CONNECT and CONNACK. */
export interface Terms {
  clientId: string;
  assignedId: boolean;
  cleanStart: boolean;
  expiryS: number;
  keepAliveS: number;
  window: number;
  maxPacketBytes: number;
}

export function agreeTerms(context: Context, packet: IConnectPacket, bytes: Buffer): Terms {
  const { clientId, clean: cleanStart = true, properties = {}, protocolVersion } = packet;
  const { sessionExpiryInterval, receiveMaximum = WINDOW, maximumPacketSize = Number.POSITIVE_INFINITY } = properties;
  checkText(clientId, bytes);
  if (packet.will && (packet.will.qos as number) > 2) throw new MalformedError('the will has QoS 3');
  // mqtt-packet gives a property that is there twice as an array.
  if (Object.values(properties).some(Array.isArray) || receiveMaximum === 0 || maximumPacketSize === 0) {
    throw new Violation(Reason.protocolError, 'a property of CONNECT is repeated or 0');
  }
  if (properties.authenticationMethod !== undefined) {
    throw new Violation(Reason.badAuthenticationMethod, 'extended authentication is not supported');
  }
  // [MQTT-3.1.3-8] of 3.1.1
  if (clientId === '' && !cleanStart && protocolVersion !== 5) {
    throw new Violation(Reason.clientIdentifierNotValid, 'a persistent session needs a client id');
  }
  return {
    clientId: clientId || context.newId(),
    assignedId: clientId === '',
    cleanStart,
    expiryS: protocolVersion === 5 || cleanStart ? (sessionExpiryInterval ?? 0) : PERSISTENT_EXPIRY_S,
    keepAliveS: packet.keepalive ?? 0,
    window: Math.min(receiveMaximum, WINDOW),
    maxPacketBytes: maximumPacketSize,
  };
}

export function acceptance(context: Context, terms: Terms, sessionPresent: boolean): IConnackPacket {
  return {
    cmd: 'connack',
    sessionPresent,
    returnCode: 0,
    reasonCode: Reason.success,
    properties: {
      ...(terms.assignedId && { assignedClientIdentifier: terms.clientId }),
      maximumPacketSize: context.limits.maxPacketBytes,
      retainAvailable: false,
      subscriptionIdentifiersAvailable: false,
      sharedSubscriptionAvailable: false,
    },
  };
}

const RETURN_CODES = new Map<number, number>([
  [Reason.unsupportedProtocolVersion, 1],
  [Reason.clientIdentifierNotValid, 2],
  [Reason.serverUnavailable, 3],
]);

/** Undefined where MQTT 3.1.1 has no code for the reason, and the connection just closes. */
export function refusal(reason: number, version: Version): IConnackPacket | undefined {
  const returnCode = RETURN_CODES.get(reason);
  if (version !== 5 && returnCode === undefined) return undefined;
  return { cmd: 'connack', sessionPresent: false, returnCode, reasonCode: reason };
}
