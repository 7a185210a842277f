const PUBLISH_PROPERTIES = new Set([
  'payloadFormatIndicator',
  'messageExpiryInterval',
  'topicAlias',
  'responseTopic',
  'correlationData',
  'userProperties',
  'subscriptionIdentifier',
  'contentType',
]);

/** The bytes of a packet that was parsed, fixed header included. */
export const sizeOf = ({ length }) => 2 + [2 ** 7, 2 ** 14, 2 ** 21].filter((step) => length >= step).length + length;

/**
 * Holds every packet that a broker sends on a connection, in whatever case, to the rules that always apply. The parser
 * has checked the reserved bits and most reason codes by then.
 */
export class Referee {
  breaches = [];
  /** The properties of CONNECT. */
  asked = {};
  #connack;
  #disconnected = false;
  #aliases = new Map();

  constructor(readonly version) {}

  check(packet) {
    const rules = { ...this.#rulesOfAll(packet), ...(packet.cmd === 'publish' && this.#rulesOfPublish(packet)) };
    for (const [breach, found] of Object.entries(rules)) if (found) this.breaches.push(`${packet.cmd}: ${breach}`);
    if (packet.cmd === 'connack') this.#connack = packet;
    if (packet.cmd === 'disconnect') this.#disconnected = true;
    if (packet.topic && packet.properties?.topicAlias) this.#aliases.set(packet.properties.topicAlias, packet.topic);
  }

  topicOf({ topic, properties }) {
    return topic || (this.#aliases.get(properties?.topicAlias) ?? '');
  }

  #rulesOfAll(packet) {
    const { cmd, properties = {} } = packet;
    const { maximumPacketSize, requestProblemInformation, requestResponseInformation } = this.asked;
    const refuses = (connack) => Boolean(connack?.reasonCode || connack?.returnCode);
    const explains = 'reasonString' in properties || 'userProperties' in properties;
    return {
      'before CONNACK [3.1.1 and 5.0: MQTT-3.2.0-1]': !this.#connack && cmd !== 'connack',
      'a second one [5.0: MQTT-3.2.0-2]': this.#connack && cmd === 'connack',
      'after a refusal [3.1.1: MQTT-3.2.2-5; 5.0: MQTT-3.2.2-7, MQTT-3.14.0-1]': refuses(this.#connack),
      'a refusal with Session Present [3.1.1: MQTT-3.2.2-4; 5.0: MQTT-3.2.2-6]':
        packet.sessionPresent && refuses(packet),
      'after DISCONNECT [5.0: MQTT-3.14.4-1]': this.#disconnected,
      'from a server, before 5.0 [3.1.1: section 2.2.1]': cmd === 'disconnect' && this.version < 5,
      'with a Session Expiry Interval [5.0: MQTT-3.14.2-2]':
        cmd === 'disconnect' && 'sessionExpiryInterval' in properties,
      'past the Maximum Packet Size [5.0: MQTT-3.1.2-24]': sizeOf(packet) > maximumPacketSize,
      'Response Information unasked [5.0: MQTT-3.1.2-28]':
        'responseInformation' in properties && !requestResponseInformation,
      'problem information that was declined [5.0: MQTT-3.1.2-29]':
        explains && requestProblemInformation === false && !['publish', 'connack', 'disconnect'].includes(cmd),
      'extended authentication unasked [5.0: MQTT-4.12.0-6]':
        (cmd === 'auth' || 'authenticationMethod' in properties) && !this.asked.authenticationMethod,
    };
  }

  #rulesOfPublish(packet) {
    const { qos, dup, messageId, properties = {} } = packet;
    return {
      'DUP at QoS 0 [3.1.1 and 5.0: MQTT-3.3.1-2]': qos === 0 && dup,
      'packet id 0 [3.1.1: MQTT-2.3.1-1; 5.0: MQTT-2.2.1-4]': qos > 0 && messageId === 0,
      'a wildcard in the topic [3.1.1 and 5.0: MQTT-3.3.2-2]': /[+#]/.test(packet.topic),
      'no topic, and no alias of this connection [5.0: MQTT-3.3.2-7]': this.topicOf(packet) === '',
      'alias 0 [5.0: MQTT-3.3.2-8]': properties.topicAlias === 0,
      'an alias that the client did not offer [5.0: MQTT-3.1.2-26, MQTT-3.1.2-27, MQTT-3.3.2-11]':
        properties.topicAlias > (this.asked.topicAliasMaximum ?? 0),
      'a property of another packet [5.0: section 2.2.2.2]': Object.keys(properties).some(
        (name) => !PUBLISH_PROPERTIES.has(name),
      ),
    };
  }
}
