// Valid MQTT from a client, with every packet and property that one may send, and mutations of it.
import mqtt from 'mqtt-packet';
import { ByteReader, ByteWriter } from '../../wire/bytes.ts';
import { mutateBytes, randomBytes } from './mutations.ts';

const TOPICS = ['f/a', 'f/b/c', 'f/å', 'f//', '$f/a', '$service/f', '$service/f/*'];
const FILTERS = [
  ...TOPICS,
  '#',
  'f/+',
  'f/#',
  '+/+/c',
  '$share/g/f/#',
  '$share/h/f/a',
  '$SYS/broker/uptime',
  '$presence/+',
  '$inbox/#',
];

/** About half of the fields. */
function some(random, fields) {
  return Object.fromEntries(Object.entries(fields).filter(() => random.chance(0.5)));
}

function messageProperties(random) {
  return some(random, {
    payloadFormatIndicator: random.chance(0.5),
    messageExpiryInterval: random.pick([0, 1, 60, 2 ** 32 - 1]),
    contentType: 'text/plain',
    responseTopic: random.pick(TOPICS),
    correlationData: randomBytes(random, 4),
    userProperties: {
      unit: ['bar', 'psi'],
      å: 'ö',
      ...some(random, { JMSPriority: '7', 'skerry-delay-ms': '300', 'skerry-ttl-ms': '900', 'skerry-types': 'å=int' }),
    },
  });
}

export function connectPacket(random, protocolVersion) {
  const will = {
    topic: random.pick(TOPICS),
    payload: 'gone',
    qos: random.integer(0, 2),
    retain: random.chance(0.3),
    properties: { ...messageProperties(random), ...some(random, { willDelayInterval: 1 }) },
  };
  return {
    cmd: 'connect',
    protocolId: protocolVersion === 3 ? 'MQIsdp' : 'MQTT',
    protocolVersion,
    clientId: `f${random.integer(1, 4)}`,
    clean: random.chance(0.5),
    keepalive: random.pick([0, 1, 60]),
    ...some(random, { will }),
    ...(random.chance(0.1) && { username: 'ann', password: 'hush' }),
    properties: some(random, {
      sessionExpiryInterval: random.pick([1, 60, 2 ** 32 - 1]),
      receiveMaximum: random.pick([1, 10]),
      maximumPacketSize: random.pick([40, 4096]),
      topicAliasMaximum: 2,
      requestResponseInformation: true,
      requestProblemInformation: random.chance(0.5),
      userProperties: {
        site: 'a',
        ...some(random, {
          'skerry-members': 'true',
          'skerry-delivery-counts': 'true',
          'skerry-purpose': random.pick(['a', 'b']),
          'skerry-end-everywhere': 'true',
        }),
      },
    }),
  };
}

export function publishPacket(random) {
  const alias = random.chance(0.2) && { topicAlias: random.integer(1, 2) };
  return {
    cmd: 'publish',
    topic: alias && random.chance(0.3) ? '' : random.pick(TOPICS),
    payload: random.pick(['', 'on', 'x'.repeat(200)]),
    qos: random.integer(0, 2),
    retain: random.chance(0.3),
    messageId: random.integer(1, 4),
    properties: { ...messageProperties(random), ...alias },
  };
}

export function laterPacket(random) {
  const messageId = random.integer(1, 4);
  const criteria = some(random, { 'skerry-selector': "unit LIKE 'b%' OR å / 0 > 1", 'skerry-topics': 'f/#/c|f/a' });
  const properties = some(random, { userProperties: { why: 'test', ...criteria } });
  const subscription = () => ({
    topic: random.pick(FILTERS),
    qos: random.integer(0, 2),
    nl: random.chance(0.1),
    rap: random.chance(0.5),
    rh: random.integer(0, 2),
  });
  const kind = random.next();
  if (kind < 0.08) {
    const payload = Buffer.concat([publishPacket(random), publishPacket(random)].map((packet) => encode(packet, 5)));
    return { ...publishPacket(random), topic: '$transaction', payload };
  }
  if (kind < 0.45) return publishPacket(random);
  if (kind < 0.7) {
    const identified = { ...properties, ...some(random, { subscriptionIdentifier: random.pick([1, 2 ** 28 - 1]) }) };
    return { cmd: 'subscribe', messageId, subscriptions: [subscription(), subscription()], properties: identified };
  }
  if (kind < 0.77) return { cmd: 'unsubscribe', messageId, unsubscriptions: [random.pick(FILTERS)], properties };
  if (kind < 0.93) return { cmd: random.pick(['puback', 'pubrec', 'pubrel', 'pubcomp']), messageId, properties };
  if (kind < 0.96) return { cmd: 'pingreq' };
  const expiry = some(random, {
    sessionExpiryInterval: 5,
    reasonString: 'done',
    userProperties: { 'skerry-given': '1=2,2=0' },
  });
  return { cmd: 'disconnect', reasonCode: random.pick([0, 4]), properties: expiry };
}

export function encode(packet, protocolVersion) {
  return mqtt.generate(packet, { protocolVersion });
}

/** Mostly the length is put right afterwards, so that the damage reaches the packet's own decoder. */
export function mutatePacket(random, packet) {
  const reader = new ByteReader(packet, 1);
  const body = reader.bytes(reader.varint());
  if (body.length === 0 || random.chance(0.2)) return mutateBytes(random, packet);
  const changed = random.chance(0.05) ? randomBytes(random) : mutateBytes(random, body);
  const out = new ByteWriter();
  out.byte(random.chance(0.05) ? random.integer(0, 255) : packet[0]);
  out.varint(changed.length);
  out.bytes(changed);
  return out.take();
}
