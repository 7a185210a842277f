// npm run bench [-- PART...] [--smoke]
import { Argument, Command } from 'commander';

/** Each exports `measure`, which prints its tables. */
const PARTS = {
  speed: './speed/speed.js',
  connections: './growth/connections.js',
  subscriptions: './growth/subscriptions.js',
  retained: './growth/retained.js',
  backlog: './growth/backlog.js',
  control: './simulated/control.js',
  'fan-out': './simulated/fan-out.js',
  soak: './growth/soak.js',
};

await new Command('npm run bench --')
  .description('Measures Skerry, and the brokers that it competes with. See docs/performance.md.')
  .addArgument(new Argument('[parts...]').choices(Object.keys(PARTS)).default(['speed']))
  .option('--smoke', 'a few seconds of each part, to see that it runs: the figures mean nothing')
  .action(async (parts, options) => {
    for (const part of parts) await (await import(PARTS[part])).measure(options);
  })
  .parseAsync();
