/** The pause before a retry, which doubles each time. Jitter keeps those who failed together apart. */
export function jitteredBackoffMs(
  earlierRetries: number,
  firstMs: number,
  longestMs: number,
  chance = Math.random(),
): number {
  return Math.min(firstMs * 2 ** earlierRetries, longestMs) * (0.5 + chance / 2);
}
