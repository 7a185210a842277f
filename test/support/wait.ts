import { setTimeout as sleep } from 'node:timers/promises';

/** Waits for a condition to hold, and gives its value. */
export async function until(condition, awaited, timeoutMs = 10_000) {
  const deadline = performance.now() + timeoutMs;
  for (;;) {
    const value = await condition();
    if (value) return value;
    if (performance.now() > deadline) throw new Error(`waited ${timeoutMs} ms in vain for ${awaited}`);
    await sleep(10);
  }
}
