import assert from 'node:assert/strict';
import test from 'ava';
import mqtt from 'mqtt-packet';
import { Violation } from '../../broker/data/mqtt/codes.ts';
import { PacketSplitter } from '../../broker/data/mqtt/packet-splitter.ts';
import { MalformedError } from '../../wire/bytes.ts';
import { World } from '../simulator/world.ts';
import { checkLog, checkServes } from './bystander.ts';
import { cutUp, mutateBytes, randomBytes } from './mutations.ts';
import { connectPacket, encode, laterPacket, mutatePacket } from './packets.ts';
import { fuzz, tolerating } from './runs.ts';

function split(pieces) {
  const splitter = new PacketSplitter(2 ** 28);
  const packets = [];
  const finished = tolerating([MalformedError, Violation], Buffer.concat(pieces), () => {
    for (const piece of pieces) {
      splitter.push(piece);
      while (splitter.next()) packets.push(splitter.buffer.toString('hex', splitter.start, splitter.end));
    }
    return true;
  });
  return { packets, finished };
}

test.serial('the splitter finds the same packets however the bytes are cut, and reserves nothing for a length', (t) => {
  fuzz(t, 5, (random) => {
    for (let round = 0; round < 300; round++) {
      const valid = Array.from({ length: 4 }, () => encode(laterPacket(random), 5));
      const whole = Buffer.concat(valid);
      assert.deepEqual(
        split(cutUp(random, whole)).packets,
        valid.map((packet) => packet.toString('hex')),
      );
      const broken = random.chance(0.2) ? randomBytes(random) : mutateBytes(random, whole);
      assert.deepEqual(split(cutUp(random, broken)), split([broken]));
    }
  });
});

/** One connection that says some valid packets and some broken ones. Whatever it is told must be valid. */
function converse(world, random, host) {
  const version = random.pick([3, 4, 5, 5, 5]);
  const later = Array.from({ length: random.integer(1, 8) }, () => laterPacket(random));
  const [connect, ...rest] = [connectPacket(random, version), ...later].map((packet) => encode(packet, version));
  const intact = random.chance(0.7);
  const sent = [
    intact ? connect : mutatePacket(random, connect),
    ...rest.map((packet) => (random.chance(0.25) ? mutatePacket(random, packet) : packet)),
  ];
  world.trace(`to ${host.name}: ${sent.map((packet) => packet.toString('hex')).join(' ')}`);

  const stream = host.connect(world.process);
  const parser = mqtt.parser({ protocolVersion: version });
  if (intact) stream.on('data', (bytes) => parser.parse(bytes));
  for (const piece of random.chance(0.5) ? sent : cutUp(random, Buffer.concat(sent))) {
    stream.write(piece);
    if (random.chance(0.1)) world.run(2);
  }
  world.run(random.pick([5, 5, 50]));
  world.process.after(random.pick([0, 200, 3000]), () => stream.destroy());
}

test.serial('broken MQTT ends no connection but its own, and nothing broken is passed on', (t) => {
  fuzz(t, 3, (random, seed) => {
    const world = new World(seed);
    try {
      const hosts = Object.values(world.build({ a: 2, b: 1 }));
      // These parse all that they get with mqtt-packet, which throws at anything malformed.
      const bystanders = hosts.flatMap((host) => [4, 5].map((version) => world.subscriber(host, '#', 2, { version })));
      for (const client of bystanders) client.on('closed', () => world.fail(`${client.id} was disconnected`));

      for (let round = 0; round < 400; round++) converse(world, random, random.pick(hosts));

      world.run(15_000);
      bystanders[0].publish('last', 'word', 1);
      world.until(() => bystanders.every(({ payloads }) => payloads.includes('word')), 'the last word');
      for (const host of hosts) checkServes(world, host);
      assert.ok(bystanders.every(({ received }) => received.length > 20));
      checkLog(world);
    } catch (error) {
      t.log(world.log.slice(-8).join('\n'));
      throw error;
    } finally {
      world.close();
    }
  });
});
