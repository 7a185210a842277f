// Anybody on the LAN can send these. The sockets are stand-ins, so nothing leaves the process.
import assert from 'node:assert/strict';
import dgram from 'node:dgram';
import { EventEmitter } from 'node:events';
import { syncBuiltinESMExports } from 'node:module';
import { isIP } from 'node:net';
import { setImmediate as nextTurn } from 'node:timers/promises';
import test from 'ava';
import { advertise, browse, MQTT_SERVICE } from '../../wire/discovery/discovery.ts';
import { MDNS_PORT } from '../../wire/discovery/socket.ts';
import { LOOPBACK } from '../../wire/net/address.ts';
import { until } from '../support/wait.ts';
import { mutateBytes, randomBytes } from './mutations.ts';
import { fuzz } from './runs.ts';

class StandInSocket extends EventEmitter {
  static all = [];
  sent = [];

  constructor() {
    super();
    StandInSocket.all.push(this);
  }

  bind(_port, _address, done) {
    setImmediate(done);
  }

  send(bytes) {
    this.sent.push(bytes);
  }

  close() {}
  addMembership() {}
  setMulticastInterface() {}
  setMulticastTTL() {}
}

test('damaged queries and responses leave an advertiser answering and a browser finding', async (t) => {
  dgram.createSocket = () => new StandInSocket();
  syncBuiltinESMExports();
  const service = { name: 'a1', host: LOOPBACK, port: 1883, txt: { cluster: 'a', broker: 'a1' } };
  const found = [];
  const onError = (error) => t.fail(error.message);
  const ends = [
    advertise(MQTT_SERVICE, service, onError),
    browse(MQTT_SERVICE, LOOPBACK, (one) => found.push(one), onError),
  ];
  t.teardown(() => ends.map((end) => end.close()));
  const [advertiser, browser] = StandInSocket.all;
  const [response, query] = await until(() => browser.sent[0] && [advertiser.sent[0], browser.sent[0]], 'a query');
  // A query that lists known answers is a response with its first flag off.
  const knowing = Buffer.concat([response.subarray(0, 2), Buffer.alloc(2), response.subarray(4)]);
  const hear = (bytes, port) =>
    StandInSocket.all.map((socket) => socket.emit('message', bytes, { address: LOOPBACK, port }));

  fuzz(t, 5, (random) => {
    for (let round = 0; round < 1000; round++) {
      const bytes = random.chance(0.05)
        ? randomBytes(random)
        : mutateBytes(random, random.pick([response, query, knowing]));
      hear(bytes, random.pick([MDNS_PORT, MDNS_PORT, 40_000]));
    }
    for (const { host, port } of found.splice(0)) assert.ok(isIP(host) && port > 0);
  });
  await nextTurn();

  advertiser.sent.length = 0;
  hear(query, 40_000);
  hear(await until(() => advertiser.sent[0], 'an answer'), MDNS_PORT);
  t.deepEqual(found, [service]);
});
