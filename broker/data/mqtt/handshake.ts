import type { IConnackPacket, IConnectPacket } from 'mqtt-packet';
import { EXTENSION_PREFIX, Extension, MAX_IN_FLIGHT } from '../../../topics/extensions.ts';
import { isTooDeep, isTopic } from '../../../topics/filters.ts';
import { userProperty } from '../../../topics/typed-properties.ts';
import { MalformedError } from '../../../wire/bytes.ts';
import { VERSION } from '../../../wire/version.ts';
import type { Context } from '../../context.ts';
import type { Will } from '../../ledger/testament.ts';
import { Message, type Qos } from '../../message.ts';
import { BRIDGE_PROPERTY, BROKER_PROPERTY, CLIENT_ID_PREFIX } from '../bridges/remote.ts';
import { stateTopicOf } from '../system-topics.ts';
import { MAX_ALIASES } from './aliases.ts';
import { Reason, type Version, Violation } from './codes.ts';
import { checkConnect } from './packet-shape.ts';
import { lifeMsOf, type Sorted } from './properties.ts';

/** MQTT 3.1.1 has no expiry of its own for a persistent session. */
const PERSISTENT_EXPIRY_S = 30 * 24 * 3600;
/** The most unacknowledged messages from a client. */
export const RECEIVE_MAXIMUM = 8192;

/** What a client and the broker agree on in CONNECT and CONNACK. */
export interface Terms {
  version: Version;
  /** Mosquitto's bridges say so in the protocol level, and rely on No Local and Retain As Published. */
  bridge: boolean;
  /** Whose bridge it is, if any. In MQTT 5 only its will gives a Mosquitto's away. */
  peer: 'mosquitto' | 'skerry' | undefined;
  clientId: string;
  assignedId: boolean;
  cleanStart: boolean;
  expiryS: number;
  keepAliveS: number;
  /** The broker has chosen it. */
  imposedKeepAlive: boolean;
  window: number;
  maxPacketBytes: number;
  maxAliases: number;
  /** A refusal may come with a reason string. */
  explains: boolean;
  will: (Will & { topic: string }) | undefined;
  /** Undefined unless the client names one of Skerry's extensions. */
  extensions: Extensions | undefined;
}

export interface Extensions {
  members: boolean;
  deliveryCounts: boolean;
  endEverywhere: boolean;
  purpose: string | undefined;
  answerPrefix: string | undefined;
}

/** Throws a Violation or a MalformedError for a CONNECT that is to be refused. */
export function agreeTerms({ limits, newId }: Context, packet: IConnectPacket, bytes: Buffer): Terms {
  const { clientId, clean: cleanStart = true, properties = {}, protocolVersion: version = 4, keepalive = 0 } = packet;
  const {
    sessionExpiryInterval,
    receiveMaximum = MAX_IN_FLIGHT,
    maximumPacketSize = Number.POSITIVE_INFINITY,
  } = properties;
  const willProperties = checkConnect(bytes, version);
  if (properties.authenticationMethod !== undefined) {
    throw new Violation(Reason.badAuthenticationMethod, 'extended authentication is not supported');
  }
  if (properties.authenticationData) throw new Violation(Reason.protocolError, 'it has data for no authentication');
  if ((packet.protocolId === 'MQIsdp') !== (version === 3)) {
    throw new Violation(Reason.unsupportedProtocolVersion, 'its protocol name and version do not agree');
  }
  // [MQTT-3.1.2-22] and [MQTT-3.1.3-8] of 3.1.1
  if (version !== 5 && packet.password !== undefined && packet.username === undefined) {
    throw new MalformedError('it has a password and no user name');
  }
  if (clientId === '' && (version === 3 || (version === 4 && !cleanStart))) {
    throw new Violation(Reason.clientIdentifierNotValid, 'it needs a client id');
  }
  if (version !== 5 && clientId.startsWith(CLIENT_ID_PREFIX)) {
    const cure = 'remove protocol from its settings, since only MQTT 5 keeps it from making a loop';
    throw new Violation(Reason.unsupportedProtocolVersion, `it is the bridge of a Skerry broker: ${cure}`);
  }
  const reportsState = packet.will?.topic === stateTopicOf(clientId);
  const skerry = userProperty(properties, BRIDGE_PROPERTY) === 'true';
  const { maxKeepAliveS } = limits;
  const imposedKeepAlive = version === 5 && maxKeepAliveS > 0 && (keepalive === 0 || keepalive > maxKeepAliveS);
  return {
    version,
    bridge: 'bridgeMode' in packet,
    peer: skerry ? 'skerry' : 'bridgeMode' in packet || reportsState ? 'mosquitto' : undefined,
    clientId: clientId || newId(),
    assignedId: clientId === '',
    cleanStart,
    expiryS: version === 5 || cleanStart ? (sessionExpiryInterval ?? 0) : PERSISTENT_EXPIRY_S,
    keepAliveS: imposedKeepAlive ? maxKeepAliveS : keepalive,
    imposedKeepAlive,
    window: Math.min(receiveMaximum, MAX_IN_FLIGHT),
    maxPacketBytes: maximumPacketSize,
    maxAliases: properties.topicAliasMaximum ?? 0,
    will: packet.will && !reportsState ? willOf(packet.will, willProperties) : undefined,
    // A reason string must not make a packet too large [MQTT-3.9.2-1], and mqtt-packet cannot leave it out by itself.
    explains: properties.requestProblemInformation !== false && maximumPacketSize > 2 ** 20,
    extensions: extensionsOf(packet),
  };
}

function extensionsOf({ properties, clean }: IConnectPacket): Extensions | undefined {
  if (!Object.keys(properties?.userProperties ?? {}).some((name) => name.startsWith(EXTENSION_PREFIX)))
    return undefined;
  const flag = (name: string): boolean => userProperty(properties, name) === 'true';
  return {
    members: flag(Extension.members),
    deliveryCounts: flag(Extension.deliveryCounts),
    endEverywhere: flag(Extension.endEverywhere) && clean === true,
    purpose: userProperty(properties, Extension.purpose),
    answerPrefix: userProperty(properties, Extension.answers),
  };
}

function willOf(will: NonNullable<IConnectPacket['will']>, sorted: Sorted | undefined): Terms['will'] {
  const { topic, payload, qos = 0, retain = false } = will;
  if (qos > 2) throw new MalformedError('the will has QoS 3');
  if (!isTopic(topic) || isTooDeep(topic))
    throw new Violation(Reason.topicNameInvalid, "its will's topic is not valid");
  const message = Message.of(topic, Buffer.from(payload), sorted?.passed);
  message.retain = retain;
  const delayS = sorted?.willDelayS ?? 0;
  return { topic, message: message.encode(qos as Qos), delayS, lifeMs: lifeMsOf(sorted) };
}

export function acceptance({ limits, self }: Context, terms: Terms, resumed: boolean): IConnackPacket {
  const identity = terms.peer === 'skerry' && { [BROKER_PROPERTY]: self.identity };
  return {
    cmd: 'connack',
    sessionPresent: resumed && terms.version > 3,
    returnCode: 0,
    reasonCode: Reason.success,
    properties: {
      ...(terms.assignedId && { assignedClientIdentifier: terms.clientId }),
      ...(terms.imposedKeepAlive && { serverKeepAlive: terms.keepAliveS }),
      ...(terms.extensions && {
        userProperties: { [Extension.version]: VERSION, [Extension.cluster]: self.cluster, ...identity },
      }),
      maximumPacketSize: limits.maxPacketBytes,
      receiveMaximum: RECEIVE_MAXIMUM,
      topicAliasMaximum: MAX_ALIASES,
    },
  };
}

const RETURN_CODES = new Map<number, number>([
  [Reason.unsupportedProtocolVersion, 1],
  [Reason.clientIdentifierNotValid, 2],
  [Reason.serverUnavailable, 3],
  [Reason.serverBusy, 3],
  [Reason.quotaExceeded, 3],
  [Reason.connectionRateExceeded, 3],
  [Reason.badCredentials, 4],
  [Reason.notAuthorized, 5],
]);

/** Undefined where MQTT 3.1.1 has no code for the reason, and the connection just closes. */
export function refusal(reason: number, version: Version): IConnackPacket | undefined {
  const returnCode = RETURN_CODES.get(reason);
  if (version !== 5 && returnCode === undefined) return undefined;
  return { cmd: 'connack', sessionPresent: false, returnCode, reasonCode: reason };
}
