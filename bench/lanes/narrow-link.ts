// The program that lanes.ts starts in a network namespace. There the link between two sites is slow, and nothing else.
import { execFileSync } from 'node:child_process';
import { printTable } from '../figures.ts';
import { setUpNamespace } from '../namespace.ts';
import { besideFloods } from './alarms.ts';

const MBIT_PER_S = 10;
const LINK_PORTS = [7711, 7712];
const FLOODS = {
  'QoS 0': { qos: 0, payloadBytes: 1024, ahead: 500 },
  'QoS 1, persistent': { qos: 1, payloadBytes: 1024, ahead: 500, persistent: true },
};

/** Either site may have dialled. */
function limit(from, to, direction) {
  const filter = (match) =>
    `filter add dev lo parent 1: protocol ip u32 match ip ${match} 0xffff flowid 1:${direction}`;
  const limited = `class add dev lo parent 1: classid 1:${direction} htb rate ${MBIT_PER_S}mbit quantum 1500`;
  return [limited, filter(`sport ${from}`), filter(`dport ${to}`)];
}

const [a, b] = LINK_PORTS;
// One packet at a time, as on a wire: the kernel would otherwise pass up to 64 KiB at once and then pause.
const { smoke } = setUpNamespace(['link set lo up mtu 1500 gso_max_segs 1']);
const shaping = ['qdisc add dev lo root handle 1: htb', ...limit(a, b, 1), ...limit(b, a, 2)];
execFileSync('tc', ['-batch', '-'], { input: shaping.join('\n') });

const floods = smoke ? [['QoS 1', { qos: 1, payloadBytes: 1024, ahead: 5 }]] : Object.entries(FLOODS);
const rows = await besideFloods(floods, ['a1', 'b1'], smoke, LINK_PORTS);
printTable(`An alarm over a link of ${MBIT_PER_S} Mbit/s: median and 99th percentile`, rows);
