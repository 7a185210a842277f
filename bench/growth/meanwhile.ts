// What other clients do while a broker is at work.
import { setTimeout as sleep } from 'node:timers/promises';
import { LoadClient } from '../load/client.ts';
import { withScope } from '../scope.ts';
import { cpuMs } from '../usage.ts';

const PING_MS = 10;

/** Repeats each of the `steps` until `work` is done, and gives its result. */
export async function meanwhile(work, steps) {
  let working = true;
  const repeat = async (step) => {
    for (let round = 0; working; round++) await step(round);
  };
  const finished = work().finally(() => {
    working = false;
  });
  return (await Promise.all([finished, ...steps.map(repeat)]))[0];
}

/** How long `work` takes, the brokers' CPU time, and the longest that any of them leaves a ping unanswered. */
export function timed(brokers, work) {
  return withScope(async (scope) => {
    const clients = await Promise.all(brokers.map(({ mqttPort }) => LoadClient.connect(scope, mqttPort)));
    let stallMs = 0;
    const pings = clients.map((client) => async () => {
      const sentAtMs = performance.now();
      await client.request({ cmd: 'pingreq' }, 'pingresp');
      stallMs = Math.max(stallMs, performance.now() - sentAtMs);
      await sleep(PING_MS);
    });
    const usedMs = () => brokers.reduce((sum, broker) => sum + cpuMs(broker), 0);
    const [usedBeforeMs, beganAtMs] = [usedMs(), performance.now()];
    const times = () => ({ tookMs: performance.now() - beganAtMs, busyMs: usedMs() - usedBeforeMs });
    return { ...(await meanwhile(() => work().then(times), pings)), stallMs };
  });
}
