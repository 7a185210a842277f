const BYTES: [unit: string, size: number][] = [
  ['GB', 1e9],
  ['MB', 1e6],
  ['kB', 1e3],
];
const SECONDS: [unit: string, size: number][] = [
  ['days', 86_400],
  ['h', 3600],
  ['min', 60],
];

export function formatBytes(bytes: number): string {
  const [unit, size] = BYTES.find(([, size]) => bytes >= size) ?? ['B', 1];
  return `${(bytes / size).toFixed(size > 1 && bytes < 100 * size ? 1 : 0)} ${unit}`;
}

/** Roughly, in one unit. */
export function formatSeconds(seconds: number): string {
  const [unit, size] = SECONDS.find(([, size]) => seconds >= 2 * size) ?? ['s', 1];
  return `${Math.round(seconds / size)} ${unit}`;
}
