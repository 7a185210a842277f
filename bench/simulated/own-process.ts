import { fork } from 'node:child_process';
import { once } from 'node:events';

/** Runs a script of this folder on one size of network, with a heap to match. Gives the figures that it answers with. */
export async function inOwnProcess(script, size, heapMb) {
  const child = fork(new URL(script, import.meta.url), [JSON.stringify(size)], {
    execArgv: [`--max-old-space-size=${heapMb}`, '--max-semi-space-size=128'],
  });
  const answers = [];
  child.on('message', (figures) => answers.push(figures));
  const [code, signal] = await once(child, 'close');
  if (answers.length === 0) throw new Error(`the run with ${size.clusters} clusters ended with ${signal ?? code}`);
  return { size, ...answers[0] };
}

/** In that script. */
export const givenSize = () => JSON.parse(process.argv[2]);
export const answer = (figures) => process.send({ ...figures, peakBytes: 1024 * process.resourceUsage().maxRSS });
