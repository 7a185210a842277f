import test from 'ava';
import { simulate } from '../../simulator/world.ts';
import { numerals } from '../../support/numbers.ts';
import { noise, telemetry } from '../../support/telemetry.ts';

/** 50 kbit/s. */
const SLOW_BYTES_PER_MS = 6.25;

function slowWorld(t) {
  const world = simulate(t);
  const hosts = world.build({ a: 2, b: 1 });
  const subscriber = world.subscriber(hosts.b1, 'x', 1);
  world.internet.wan.bytesPerMs = SLOW_BYTES_PER_MS;
  const logged = world.log.length;
  const trouble = () => world.log.slice(logged).filter((line) => /silent|lost/.test(line));
  return { world, subscriber, trouble, ...hosts };
}

for (const qos of [0, 1]) {
  test(`at QoS ${qos}, one broker's large message does not delay another's small ones on a slow link`, (t) => {
    const { world, subscriber, trouble, a1, a2 } = slowWorld(t);
    const large = noise(200_000);
    world.client(a1).publish('x', large, qos);
    const publisher = world.client(a2);
    for (const number of numerals(8)) {
      world.run(2000);
      publisher.publish('x', number, qos);
      world.until(() => subscriber.received.length > Number(number), 'a small message', 1500);
    }
    t.deepEqual(subscriber.payloads, numerals(8));
    world.until(() => subscriber.received.length === 9, 'the large message', 20_000, 100);
    t.true(subscriber.received[8].payload.equals(large));
    t.deepEqual(trouble(), []);
  });
}

for (const [data, payloads, limitMs] of [
  ['telemetry', telemetry(2700), 25_000],
  ['noise', numerals(500).map((number) => noise(1000, Number(number))), 96_000],
]) {
  test(`500 kB of ${data} cross a link of 50 kbit/s within ${limitMs / 1000} s`, (t) => {
    const { world, subscriber, trouble, a2 } = slowWorld(t);
    const publisher = world.client(a2);
    for (const payload of payloads) publisher.publish('x', payload, 1);
    world.until(() => subscriber.received.length === payloads.length, 'the backlog', limitMs, 100);
    t.true(subscriber.received.every(({ payload }, index) => payload.equals(Buffer.from(payloads[index]))));
    t.deepEqual(trouble(), []);
  });
}

test('a message that takes over a minute crosses a link that is no part of the tree once', (t) => {
  const world = simulate(t);
  const { b1, c1 } = world.build({ a: 1, b: 1, c: 1 });
  const subscriber = world.subscriber(c1, 'x', 1);
  world.internet.wan.bytesPerMs = SLOW_BYTES_PER_MS;
  let crossedBytes = 0;
  world.internet.tap = (from, to, bytes) => {
    if (from === b1 && to === c1) crossedBytes += bytes;
  };
  world.client(b1).publish('x', noise(450_000), 1);
  world.until(() => subscriber.received.length === 1, 'the message', 80_000, 500);
  world.run(5000);
  t.true(crossedBytes < 465_000, `${crossedBytes} bytes`);
});
