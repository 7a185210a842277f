import { until } from '../support/wait.ts';
import { startSteadyTraffic } from './steady-traffic.ts';
import { startThreeSites } from './three-sites.ts';

/** Traffic goes from the member b2 to the members of the two other sites. */
export async function start(t, settings) {
  const started = await startThreeSites(t, { settings });
  return { ...started, traffic: await startSteadyTraffic(t, started.b2, [started.a2, started.c2]) };
}

export async function finish(traffic, origin) {
  await traffic.flow(1000);
  await traffic.verify();
  await until(async () => Object.keys((await origin.status()).backlog).length === 0, 'the log to be freed');
}
