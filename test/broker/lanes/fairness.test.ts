import test from 'ava';
import { numerals } from '../../support/numbers.ts';
import { noise } from '../../support/telemetry.ts';
import { reasonsOf, VIDEO, withLanes } from './simulated.ts';

const FRAME = noise(10_000);

function flood(client, count, qos) {
  for (let sent = 0; sent < count; sent++) client.publish('frames', noise(FRAME.length, sent), qos);
}

/** How many frames arrive between an alarm's leaving and its arriving. */
function framesAheadOfAlarm(t, lanes, qos, from, to) {
  const { world, ...hosts } = withLanes(t, lanes, { a: 2, b: 2 });
  const [viewer, panel] = ['frames', 'alarm'].map((topic) => world.subscriber(hosts[to], topic, qos));
  const [camera, sensor] = [world.client(hosts[from], { id: 'cam' }), world.client(hosts[from])];
  world.internet.wan.bytesPerMs = 250;
  flood(camera, 200, qos);
  world.until(() => viewer.received.length >= 20, 'the flood', 5000, 0.05);
  const before = viewer.received.length;
  sensor.publish('alarm', 'fire', qos);
  world.until(() => panel.received.length > 0, 'the alarm', 30_000, 0.05);
  return viewer.received.length - before;
}

for (const qos of [0, 1]) {
  for (const [way, from, to] of [
    ['a slow link', 'a1', 'b1'],
    ['two LANs and a slow link', 'a2', 'b2'],
    ['the LAN', 'a1', 'a2'],
  ]) {
    test(`at QoS ${qos}, an alarm overtakes another lane's flood on ${way}`, (t) => {
      const [together, apart] = [{ default: {} }, VIDEO].map((lanes) => framesAheadOfAlarm(t, lanes, qos, from, to));
      t.true(together > 100 && apart <= together / 5, `behind ${apart} frames, and ${together} in one lane`);
    });
  }
}

test('a lane that has filled the log for a site leaves room for the others', (t) => {
  const { world, a1, b1 } = withLanes(t, VIDEO, { a: 1, b: 1 }, { maxLogBytes: 200_000 });
  const panel = world.subscriber(b1, '#', 1);
  const heal = world.isolate(b1);
  const camera = world.client(a1, { id: 'cam' });
  const reasons = reasonsOf(camera);
  for (const _ of numerals(40)) {
    flood(camera, 1, 1);
    world.run(200);
  }
  t.is(reasons.at(-1), 0x97);
  world.publish(a1, 'alarm', 'fire');
  heal();
  world.until(() => panel.received.some(({ topic }) => topic === 'alarm'), 'the alarm');
});
