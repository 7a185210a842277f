// What tests ask about the threads of a real broker's lanes.
import { spawnSync } from 'node:child_process';
import { until } from '../../support/wait.ts';

export function laneIn({ lanes }, name) {
  return lanes.find((lane) => lane.name === name);
}

export function pidsIn({ lanes }) {
  return lanes.flatMap(({ threads }) => threads.map(({ pid }) => pid));
}

/** How many connections the threads of each lane serve. */
export function servedIn({ lanes }) {
  const served = (threads) => threads.reduce((sum, { connections }) => sum + connections, 0);
  return Object.fromEntries(lanes.map(({ name, threads }) => [name, served(threads)]));
}

/** Waits until the broker has just these lanes and all their threads run, and gives its status. */
export function untilLanes(broker, ...names) {
  const runs = ({ threads }) => threads.length > 0 && threads.every(({ state }) => state === 'running');
  async function settled() {
    const status = await broker.status();
    return String(status.lanes.map(({ name }) => name)) === String(names) && status.lanes.every(runs) && status;
  }
  return until(settled, `the lanes to be ${names.join(', ')}`, 20_000);
}

/** An orphan that has ended keeps its pid until it is reaped, which in a container may be never. */
export function isAlive(pid) {
  const { stdout, error } = spawnSync('ps', ['-o', 'stat=', '-p', String(pid)], { encoding: 'utf8' });
  if (error) throw error;
  return /^\s*[^Z\s]/.test(stdout);
}
