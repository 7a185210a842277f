// Skerry alone, from one broker to four.
import { inOwnNamespace } from '../namespace.ts';
import { race } from './race.ts';
import { printPaths } from './tables.ts';
import { PATHS } from './trials.ts';

export async function measure({ smoke }) {
  printPaths("Skerry's paths", await race(PATHS, smoke));
  inOwnNamespace(new URL('./lan-paths.js', import.meta.url), smoke);
}
