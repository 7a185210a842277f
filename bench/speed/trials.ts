// What is measured, and with whom.
import * as start from './contenders.ts';

const lone = { publishers: 1, ahead: 1 };
const persistent = { qos: 1, persistent: true };
const properties = { contentType: 'text/plain', userProperties: { unit: 'bar', site: 'north' } };
const manyTopics = {
  topics: (publisher, run) => Array.from({ length: 100 }, (_, index) => `${run}/${publisher}/value${index}`),
  filters: (publisher, run) => [`${run}/${publisher}/#`],
};

/** `aims` are ratios to the best peer, and a lone message's may be no higher. `skips` cannot take the load. */
export const ONE_BROKER = {
  contenders: {
    Skerry: (scope) => start.skerry(scope, ['a1']),
    Mosquitto: start.mosquitto,
    NATS: start.nats,
    aedes: start.aedes,
    Ceiling: start.ceiling,
  },
  trials: [
    { name: 'QoS 0', load: {}, aim: 1.5 },
    { name: 'QoS 1', load: { qos: 1 }, aim: 5 },
    { name: 'QoS 1, persistent sessions', load: persistent, aim: 2 },
    { name: '1 publisher, 100 subscribers', load: { publishers: 1, subscribers: 100, ahead: 200 }, aim: 3 },
    { name: 'QoS 0, 4 kB', load: { payloadBytes: 4096, ahead: 50 }, aim: 2 },
    { name: 'A lone message', load: lone, aim: 2 },
    { name: 'QoS 1, 100 subscribers', load: { qos: 1, publishers: 1, subscribers: 100, ahead: 200 } },
    { name: 'QoS 0, 100 topics each', load: manyTopics },
    { name: 'QoS 0, a write for each packet', load: { singly: true } },
    { name: 'MQTT 5, three properties', load: { version: 5, properties }, skips: ['NATS', 'aedes'] },
    {
      name: 'MQTT 5, those and an expiry',
      load: { version: 5, properties: { ...properties, messageExpiryInterval: 600 } },
      skips: ['NATS', 'aedes'],
    },
  ],
};

/** NATS sends SUBACK before the other server knows of the subscription. */
const settleMs = 100;

export const TWO_SITES = {
  contenders: {
    Skerry: (scope) => start.skerry(scope, ['a1', 'b1']),
    'Mosquitto bridge': start.mosquittoBridge,
    'NATS leaf nodes': start.natsLeafNodes,
  },
  aims: { 'Mosquitto bridge': 3, 'NATS leaf nodes': 1 },
  trials: [
    { name: 'QoS 0', load: { settleMs } },
    { name: 'QoS 1', load: { settleMs, qos: 1 } },
    { name: 'A lone message', load: { settleMs, ...lone } },
  ],
};

export const PATHS = {
  contenders: {
    'One broker': (scope) => start.skerry(scope, ['a1']),
    'One broker, 20 ms sync': (scope) => start.skerry(scope, ['a1'], { slowSync: true }),
    'Member to member': (scope) => start.skerry(scope, ['a1', 'a2']),
    'Two sites': (scope) => start.skerry(scope, ['a1', 'b1']),
    'Two sites, 20 ms sync': (scope) => start.skerry(scope, ['a1', 'b1'], { slowSync: true }),
    'Four brokers': (scope) => start.skerry(scope, ['a1', 'a2', 'b1', 'b2']),
  },
  trials: [
    { name: 'QoS 0', load: {} },
    { name: 'QoS 1, persistent', load: persistent },
    { name: 'Lone, QoS 0', load: lone },
    { name: 'Lone, persistent', load: { ...lone, ...persistent } },
  ],
};
