// The program that alarms.ts starts, so that the flood's clients do not delay the alarm's.
import { runLoad } from '../load/load.ts';

const { ports, load } = JSON.parse(process.argv[2]);
const { perSecond } = await runLoad(ports, { ...load, measuring: () => console.log('flooding') });
console.log(`${perSecond} a second`);
