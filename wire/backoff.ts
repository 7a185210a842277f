/** Doubles with each earlier retry. The jitter keeps those who failed together from returning together. */
export function jitteredBackoffMs(
  earlierRetries: number,
  firstMs: number,
  longestMs: number,
  chance = Math.random(),
): number {
  return Math.min(firstMs * 2 ** earlierRetries, longestMs) * (0.5 + chance / 2);
}
