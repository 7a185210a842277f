import test from 'ava';
import { simulate } from '../../simulator/world.ts';
import { ForeignBroker } from './foreign-broker.ts';
import { numbers, startBridged } from './simulated.ts';

const numbered = (packets) =>
  packets.map(({ properties, payload }) => [Number(properties.userProperties['skerry-sequence']), String(payload)]);

test('what a bridge brings in joins the sequence, and what it takes out leaves in sequence at any QoS', (t) => {
  const world = simulate(t);
  const remote = new ForeignBroker();
  const a1 = startBridged(world, 'a1', remote, { localPrefix: '$ordered/', in: ['in'], out: ['out'] });
  const { b1, c1 } = world.build({ b: 1, c: 1 });
  const subscribers = [a1, c1].map((host) => world.subscriber(host, '$ordered/#', 1));
  const publishers = [b1, c1].map((host) => world.client(host));
  const properties = { userProperties: { 'skerry-sequence': '1000' } };
  for (const number of numbers(40)) {
    remote.emit('in', `in ${number}`, { properties });
    for (const publisher of publishers) publisher.publish('$ordered/out', `${publisher.id} ${number}`, number % 2);
    if (number % 4 === 3) world.run(20);
  }
  const complete = () => subscribers.every(({ received }) => received.length >= 120) && remote.received.length >= 80;
  world.until(complete, 'the messages');
  world.run(2000);

  const [sequence, other] = subscribers.map(({ received }) => numbered(received));
  const isInward = ([, payload]) => payload.startsWith('in');
  t.deepEqual(other, sequence);
  t.deepEqual(
    sequence.map(([number]) => String(number)),
    numbers(120, 1),
  );
  t.deepEqual(
    sequence.filter(isInward).map(([, payload]) => payload.slice(3)),
    numbers(40),
  );
  t.deepEqual(
    numbered(remote.received),
    sequence.filter((entry) => !isInward(entry)),
  );
  t.is(remote.unacknowledged, 0);
});
