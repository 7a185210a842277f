import { setTimeout as sleep } from 'node:timers/promises';
import type { Command } from 'commander';
import { startNetwork } from '../demo/network.ts';
import { DemoProcesses } from '../demo/processes.ts';
import { showAddresses, showCommands, showMessage } from '../demo/tour.ts';
import { stopSignal } from '../stop-signal.ts';

const LONGEST_TIMER_MS = 2 ** 31 - 1;

export function define(command: Command): void {
  command
    .description(
      'Run a manager and three clusters of two brokers on loopback, and send a message across. ' +
        'They use free ports, a key of their own and a temporary directory; Ctrl-C removes it all.',
    )
    .action(runDemo);
}

async function runDemo(): Promise<void> {
  const stopping = stopSignal();
  let running = true;
  const processes = new DemoProcesses((line) => {
    if (running && !stopping.aborted) console.log(line);
  });
  try {
    console.log(`Starting a manager and three sites of two brokers, in ${processes.directory}`);
    const network = await startNetwork(processes, stopping);
    showAddresses(network);
    await showMessage(network, stopping);
    showCommands(network);
    await sleep(LONGEST_TIMER_MS, undefined, { signal: stopping });
  } catch (error) {
    // Ctrl-C reaches the brokers too, so whatever step was under way fails in its own manner.
    if (!stopping.aborted) throw error;
  } finally {
    running = false;
    await processes.stop();
  }
  console.log('\nThe demo has ended, and its directory is removed.');
}
