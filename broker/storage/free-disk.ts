import { statfs } from 'node:fs/promises';
import { ignore } from '../../wire/listen.ts';
import type { Limits } from '../context.ts';

const POLL_MS = 2000;
const MIN_LOG_BYTES = 2 ** 20;

/**
 * Keeps the log's quota at half of the free disk. It shrinks as the disk fills, so no number of absent clusters can
 * take it all. Gives the function that stops it.
 */
export function followFreeDisk(directory: string, limits: Limits): () => void {
  const measure = (): void => {
    statfs(directory).then(({ bavail, bsize }) => {
      limits.maxLogBytes = Math.max(MIN_LOG_BYTES, Math.floor((bavail * bsize) / 2));
    }, ignore);
  };
  measure();
  const poll = setInterval(measure, POLL_MS);
  return () => clearInterval(poll);
}
