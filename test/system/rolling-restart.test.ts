import test from 'ava';
import { finish, start } from './busy-sites.ts';

test('a rolling restart of every broker, which pauses the traffic of others for under 1 s', async (t) => {
  const started = await start(t);
  const { traffic } = started;
  for (const [names, others] of [
    [
      ['a1', 'b1', 'c1'],
      ['a2', 'c2'],
    ],
    [['a2'], ['c2']],
    [['c2'], ['a2']],
    [['b2'], []],
  ]) {
    const sinceMs = performance.now();
    for (const name of names) {
      t.is((await started[name].kill('SIGTERM')).code, 0);
      started[name] = await started[name].restart();
      await traffic.flow(500);
    }
    for (const other of others) {
      const pauseMs = traffic.longestPauseMs(other, sinceMs);
      t.log(`restarting ${names} paused ${other} for ${pauseMs} ms`);
      t.true(pauseMs < 1000, `restarting ${names} paused ${other} for ${pauseMs} ms`);
    }
  }
  await finish(traffic, started.b2);
});
