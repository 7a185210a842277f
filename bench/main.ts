// npm run bench [-- PART...] [--smoke]
import { Argument, Command } from 'commander';
import { PARTS } from './parts.ts';

await new Command('npm run bench --')
  .description('Measures Skerry, and the brokers that it competes with. See docs/performance.md.')
  .addArgument(new Argument('[parts...]').choices(Object.keys(PARTS)).default(['speed']))
  .option('--smoke', 'a few seconds of each part, to see that it runs: the figures mean nothing')
  .option('--chart <file>', 'where the speed part draws its chart', 'build/performance.svg')
  .action(async (parts, options) => {
    for (const part of parts) await (await import(PARTS[part])).measure(options);
  })
  .parseAsync();
