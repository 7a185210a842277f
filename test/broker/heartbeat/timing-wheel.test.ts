import test from 'ava';
import { TICK_MS, TimingWheel } from '../../../broker/heartbeat/timing-wheel.ts';

function run(wheel, durationMs) {
  for (let ticks = durationMs / TICK_MS; ticks > 0; ticks--) wheel.tick();
}

test('a timeout expires once, one tick after its time, also many turns of the wheel away', (t) => {
  const wheel = new TimingWheel();
  const expiredAtMs = [];
  for (const timeoutMs of [0, 1000, 102_300, 102_400, 500_000])
    wheel.watch(timeoutMs, () => expiredAtMs.push(wheel.nowMs));
  run(wheel, 1_000_000);
  t.deepEqual(expiredAtMs, [100, 1100, 102_400, 102_500, 500_100]);
});

test('a touch starts a timeout again, and a cancel ends it, also from another that is due', (t) => {
  const wheel = new TimingWheel();
  const expiredAtMs = [];
  const touched = wheel.watch(1000, () => expiredAtMs.push(wheel.nowMs));
  wheel.watch(1000, () => cancelled.cancel());
  const cancelled = wheel.watch(1000, () => t.fail());
  run(wheel, 900);
  touched.touch();
  run(wheel, 5000);
  t.deepEqual(expiredAtMs, [2000]);
});

test('a tick looks only at what is due', (t) => {
  const wheel = new TimingWheel();
  const idle = wheel.watch(60_000, () => {});
  const { deadline } = idle;
  let looks = 0;
  Object.defineProperty(idle, 'deadline', { get: () => ++looks && deadline });
  run(wheel, 60_000);
  t.is(looks, 0);
  run(wheel, TICK_MS);
  t.is(looks, 1);
});
