import { parseArgs } from 'node:util';
import { Delivery } from './delivery.ts';
import { Fleet } from './fleet.ts';

// npm run simulate -- [--from SEED] [--seeds COUNT] [--fleet] [--log]

const { values } = parseArgs({
  options: {
    from: { type: 'string', default: '1' },
    seeds: { type: 'string', default: '1000' },
    fleet: { type: 'boolean', default: false },
    log: { type: 'boolean', default: false },
  },
});

const first = Number(values.from);
const count = Number(values.seeds);
let failed = 0;
let owed = 0;
for (let seed = first; seed < first + count; seed++) {
  const storm = values.fleet ? new Fleet(seed) : new Delivery(seed);
  if (values.log) storm.world.detail = storm.world.trace;
  try {
    storm.run();
  } catch (error) {
    failed++;
    console.log(error.message.startsWith('seed') ? error.message : `seed ${seed}: ${error.stack}`);
  }
  if (values.log) console.log(storm.world.log.join('\n'));
  owed += storm.owedCount;
  storm.world.close();
}
console.log(`${owed} owed deliveries were checked`);
const kind = values.fleet ? ' --fleet' : '';
if (failed > 0) console.log(`replay one with: npm run simulate -- --from SEED --seeds 1${kind} --log`);
console.log(`${count - failed} passed, ${failed} failed`);
process.exitCode = failed > 0 ? 1 : 0;
