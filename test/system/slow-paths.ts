// Makes a veth of a namespace of lab.ts long or narrow. Not every kernel has netem, so delay is added by programs:
//
//   the veth ── bridge ── tap ── vde_switch ── wirefilter ── a tap that takes the veth's name and place
import { spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { existsSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

const START_TIMEOUT_MS = 5000;
const PACKET_BYTES = 1600;
/** As much as a modem queues before it drops. */
const QUEUEING_MS = 1000;

/** Limits what leaves by `device`. For both directions, throttle both ends of the veth. */
export function throttle(namespace, device, kbitPerS) {
  const burstBytes = Math.max(PACKET_BYTES, kbitPerS);
  const bucket = `rate ${kbitPerS}kbit burst ${burstBytes} latency ${QUEUEING_MS}ms`;
  namespace.exec(`tc qdisc replace dev ${device} root tbf ${bucket}`.split(' '));
}

/** Delays each direction of a veth, once. It may be a port of a bridge, or have IPv4 addresses and routes. */
export function delay(t, namespace, device, delayMs) {
  const [veth, bridge, tap] = ['veth', 'bridge', 'tap'].map((name) => name + randomBytes(4).toString('hex'));
  const [{ master, address, addr_info: addresses }] = JSON.parse(
    namespace.exec(['ip', '-json', 'address', 'show', device]),
  );
  const routes = namespace.exec(['ip', 'route', 'show', 'dev', device]).replaceAll('linkdown', '').split('\n');
  namespace.ip(
    `address flush dev ${device}`,
    `link set ${device} down`,
    `link set ${device} name ${veth} address 02:${randomBytes(5).toString('hex').match(/../g).join(':')}`,
    `link add ${bridge} up type bridge mcast_snooping 0`,
    `tuntap add ${tap} mode tap`,
    `link set ${tap} master ${bridge} up`,
    `link set ${veth} master ${bridge} up`,
    `tuntap add ${device} mode tap`,
    `link set ${device} address ${address} ${master ? `master ${master}` : ''} up`,
    ...addresses.map(({ local, prefixlen }) => `address add ${local}/${prefixlen} dev ${device}`),
    ...routes.filter(Boolean).map((route) => `route replace ${route} dev ${device}`),
  );

  const directory = mkdtempSync(join(tmpdir(), 'skerry-delay-'));
  t.teardown(() => rmSync(directory, { recursive: true, force: true }));
  const hub = join(directory, 'hub');
  start(t, namespace, ['vde_switch', '--hub', '--tap', tap, '--sock', hub]);
  const deadlineMs = performance.now() + START_TIMEOUT_MS;
  while (!existsSync(join(hub, 'ctl'))) {
    if (performance.now() > deadlineMs) throw new Error(`vde_switch in ${namespace.namespace} does not start`);
  }
  start(t, namespace, ['wirefilter', '--vde-plug', `${hub}:tap://${device}`, '--delay', String(delayMs)]);
  for (const each of [tap, device, veth, bridge]) namespace.awaitCarrier(each);
}

/** Both programs end with their standard input, so a test process that is killed leaves neither behind. */
function start(t, { namespace }, argv) {
  const child = spawn('ip', ['netns', 'exec', namespace, ...argv], { stdio: ['pipe', 'ignore', 'ignore'] });
  const ended = once(child, 'exit');
  t.teardown(async () => {
    child.kill('SIGKILL');
    await ended;
  });
}
