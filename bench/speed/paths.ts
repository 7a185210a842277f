// Skerry alone, from one broker to four. On loopback a datagram carries 9,000 bytes, and on a LAN 1,320. So the paths
// between members are measured again in a network namespace, where the brokers have an Ethernet interface.
import { execFileSync } from 'node:child_process';
import { networkInterfaces } from 'node:os';
import { fileURLToPath } from 'node:url';
import { skerry } from './contenders.ts';
import { race } from './race.ts';
import { printPaths } from './tables.ts';
import { PATHS } from './trials.ts';

const SELF = fileURLToPath(import.meta.url);
const address = '10.77.0.1';
const SET_UP = `link set lo up
link add lan0 type veth peer name lan1
address add ${address}/24 dev lan0
link set lan0 up
link set lan1 up`;

const contenders = {
  'Member to member': (scope) => skerry(scope, ['a1', 'a2'], { address }),
  'Four brokers': (scope) => skerry(scope, ['a1', 'a2', 'b1', 'b2'], { address }),
};

export async function measure({ smoke }) {
  printPaths("Skerry's paths", await race(PATHS, smoke));
  const inside = [process.execPath, SELF, ...(smoke ? ['--smoke'] : [])];
  execFileSync('unshare', ['--map-root-user', '--net', ...inside], { stdio: 'inherit' });
}

if (process.argv[1] === SELF) {
  if (Object.keys(networkInterfaces()).length > 0) throw new Error('this runs only in a new network namespace');
  execFileSync('ip', ['-batch', '-'], { input: SET_UP });
  const outcomes = await race({ ...PATHS, contenders }, process.argv.includes('--smoke'));
  printPaths("Skerry's paths, with the datagrams of a LAN", outcomes);
}
