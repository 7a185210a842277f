import { rmSync } from 'node:fs';

// The entry of the demo's processes: `child.js DIRECTORY ARGUMENTS...` runs `skerry ARGUMENTS...`.
// A demo that is killed cannot clean up, but its channel to this process closes on every system.

const [directory] = process.argv.splice(2, 1) as [string];

function endAsOrphan(): void {
  try {
    rmSync(directory, { recursive: true, force: true, maxRetries: 3 });
  } finally {
    process.exit(1);
  }
}

if (!process.connected) endAsOrphan();
process.once('disconnect', endAsOrphan);
process.channel?.unref();

await import('../main.ts');
