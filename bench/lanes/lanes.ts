// What lanes do for a quiet application beside a flood, and for a broker's throughput.
import { printTable } from '../figures.ts';
import { inOwnNamespace } from '../namespace.ts';
import { besideFloods } from './alarms.ts';
import { measureThreads } from './threads.ts';

const MANY = { publishers: 64, ahead: 5000 };
const FEW = { publishers: 8, ahead: 20_000 };
const FLOODS = {
  '64 publishers, QoS 0': { ...MANY, qos: 0 },
  '64 publishers, QoS 1': { ...MANY, qos: 1 },
  '64 publishers, QoS 1, persistent': { ...MANY, qos: 1, persistent: true },
  '8 publishers, QoS 0': { ...FEW, qos: 0 },
  '8 publishers, QoS 1': { ...FEW, qos: 1 },
  '8 publishers, QoS 1, persistent': { ...FEW, qos: 1, persistent: true },
};

export async function measure({ smoke }) {
  const floods = Object.entries(FLOODS).slice(smoke ? -1 : 0);
  printTable('An alarm at one broker: median and 99th percentile', await besideFloods(floods, ['a1'], smoke));
  inOwnNamespace(new URL('./narrow-link.js', import.meta.url), smoke);
  await measureThreads(smoke);
}
