// What a process has used, as Linux reports it.
import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';

const TICK_MS = 10;

export function residentBytes({ pid }) {
  return 1024 * Number(/VmRSS:\s+(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))[1]);
}

/** Of all its threads, the kernel's work for them included. */
export function cpuMs({ pid }) {
  const [user, system] = readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ').at(-1).split(' ').slice(11);
  return TICK_MS * (Number(user) + Number(system));
}

export function diskBytes({ settings: { data } }) {
  return readdirSync(data).reduce((sum, file) => sum + statSync(join(data, file)).size, 0);
}
