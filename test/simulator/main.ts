import { Command, Option } from 'commander';
import { Bridges } from './bridges.ts';
import { Delivery } from './delivery.ts';
import { Fleet } from './fleet.ts';
import { Ordered } from './ordered.ts';
import { Orders } from './orders.ts';
import { Services } from './services.ts';

const STORMS = {
  delivery: Delivery,
  fleet: Fleet,
  orders: Orders,
  bridges: Bridges,
  services: Services,
  ordered: Ordered,
};

const values = new Command('npm run simulate --')
  .description('Runs random networks through random faults, and checks the promises.')
  .option('--from <seed>', 'the first seed', '1')
  .option('--seeds <count>', 'how many runs', '1000')
  .addOption(new Option('--storm <kind>', 'what the clients do').choices(Object.keys(STORMS)).default('delivery'))
  .option('--lanes', 'give the brokers lanes, which crash, hang and change', false)
  .option('--log', 'print all that happens')
  .parse()
  .opts();

const first = Number(values.from);
const count = Number(values.seeds);
let failed = 0;
let owed = 0;
for (let seed = first; seed < first + count; seed++) {
  const storm = new STORMS[values.storm](seed);
  storm.withLanes = values.lanes;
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
const kind = `--storm ${values.storm}${values.lanes ? ' --lanes' : ''}`;
if (failed > 0) console.log(`replay one with: npm run simulate -- --from SEED --seeds 1 ${kind} --log`);
console.log(`${count - failed} passed, ${failed} failed`);
process.exitCode = failed > 0 ? 1 : 0;
