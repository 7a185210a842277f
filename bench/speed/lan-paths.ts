// The program that paths.ts starts in a network namespace. On loopback a datagram carries 9,000 bytes, and on a LAN
// 1,320. So the paths between members are measured again here, where the brokers have an Ethernet interface.
import { setUpNamespace } from '../namespace.ts';
import { skerry } from './contenders.ts';
import { race } from './race.ts';
import { printPaths } from './tables.ts';
import { PATHS } from './trials.ts';

const address = '10.77.0.1';
const contenders = {
  'Member to member': (scope) => skerry(scope, ['a1', 'a2'], { address }),
  'Four brokers': (scope) => skerry(scope, ['a1', 'a2', 'b1', 'b2'], { address }),
};

const { smoke } = setUpNamespace([
  'link set lo up',
  'link add lan0 type veth peer name lan1',
  `address add ${address}/24 dev lan0`,
  'link set lan0 up',
  'link set lan1 up',
]);
printPaths("Skerry's paths, with the datagrams of a LAN", await race({ ...PATHS, contenders }, smoke));
