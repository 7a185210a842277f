import { setTimeout as sleep } from 'node:timers/promises';
import { SetupError } from '../../wire/errors.ts';

const TIMEOUT_MS = 30_000;
const INTERVAL_MS = 100;

export async function retryUntil(what: string, signal: AbortSignal, attempt: () => Promise<boolean>): Promise<void> {
  const deadlineMs = performance.now() + TIMEOUT_MS;
  while (!(await attempt())) {
    if (performance.now() > deadlineMs) {
      throw new SetupError(
        `the demo waited ${TIMEOUT_MS / 1000} s for ${what}: check that no firewall blocks multicast on loopback`,
      );
    }
    await sleep(INTERVAL_MS, undefined, { signal });
  }
}
