import test from 'ava';
import { LinkHeartbeat } from '../../../wire/link/heartbeat.ts';

const ROUND_TRIP_MS = 40;

/** One that has been silent for almost as long as is usual on an idle link. */
function idle() {
  const heartbeat = new LinkHeartbeat(true);
  heartbeat.pass(30_000);
  heartbeat.heard();
  heartbeat.pass(1750);
  return heartbeat;
}

test('a probe is given its time, though the link comes into use in the midst of an idle silence', (t) => {
  for (const steps of [['probed'], ['probed', 'used'], ['used', 'probed']]) {
    const heartbeat = idle();
    for (const step of steps) heartbeat[step]();
    heartbeat.pass(500);
    t.false(heartbeat.hasStopped(ROUND_TRIP_MS), String(steps));
    heartbeat.pass(250);
    t.true(heartbeat.hasStopped(ROUND_TRIP_MS), String(steps));
  }
});
