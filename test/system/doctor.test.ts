import { chmodSync, copyFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import test from 'ava';
import { NetworkKey } from '../../wire/keys/key.ts';
import { createNetwork, run, toFlags, untilFormed } from '../support/processes.ts';
import { until } from '../support/wait.ts';
import { createLab } from './lab.ts';

/** A manager at site a, and ways to add brokers, which are told where it is. */
async function startLab(t) {
  const lab = createLab(t);
  const network = await createNetwork(t);
  chmodSync(network.keyFile, 0o600);
  const a = lab.site('a');
  const manager = await network.manager({ host: a.host() });
  const broker = (name, host, own = {}) => network.broker(name, { host, manager: manager.address, ...own });
  const a1 = await broker('a1', a.host());
  await until(async () => (await manager.status()).root === 'a', 'the root');
  return { lab, network, a, manager, broker, a1 };
}

/** Asserts that just these checks have a fault or a warning, each with these words in it or in its cure. */
async function assertFinds(t, { host }, expected, args = []) {
  const { code, stdout, stderr } = await run(t, ['doctor', '--json', ...args], { host });
  t.is(stderr, '');
  const { ok, findings } = JSON.parse(stdout);
  const bad = findings.filter(({ verdict }) => verdict === 'fault' || verdict === 'warning');
  t.deepEqual(
    bad.map(({ check }) => check),
    Object.keys(expected),
    stdout,
  );
  for (const { check, verdict, text, cure } of bad) t.regex(`${verdict}: ${text} => ${cure}`, expected[check]);
  t.deepEqual([code, ok], bad.some(({ verdict }) => verdict === 'fault') ? [1, false] : [0, true]);
  return findings;
}

function firewall(place, hook, rule) {
  place.nft(`table ip wall {
    chain wall {
      type filter hook ${hook} priority 0
      ${rule}
    }
  }`);
  return () => place.nft('delete table ip wall');
}

async function wrongKey(t) {
  const { lab, network, a, manager, broker, a1 } = await startLab(t);
  const keyFile = join(network.directory, 'other.key');
  writeFileSync(keyFile, NetworkKey.generate(), { mode: 0o600 });
  const [right, wrong] = [network.keyFile, keyFile].map((file) => NetworkKey.read(file).fingerprint);
  const a2 = await broker('a2', a.host(), { keyFile, manager: undefined });
  const offline = toFlags({ cluster: 'b', keyFile, manager: manager.address, data: network.directory });
  await Promise.all([
    assertFinds(t, a2, {
      key: RegExp(`^fault: wrong key on this host.*${wrong}.*manager.*${right}.*10.77.1.12.*=> copy`),
    }),
    assertFinds(t, a1, { key: /^warning: wrong key at a broker \(10.77.1.13.*shared with the manager.*=> copy/ }),
    assertFinds(
      t,
      { host: lab.site('b').host() },
      { broker: /no broker answers/, key: /^fault: wrong key.*manager/ },
      offline,
    ),
  ]);
  copyFileSync(network.keyFile, keyFile);
  await untilFormed([a1, a2]);
  await Promise.all([a1, a2].map((one) => assertFinds(t, one, {})));
}

async function blockedMulticast(t) {
  const { a, broker, a1 } = await startLab(t);
  a.nft(`table bridge wall {
    chain wall {
      type filter hook forward priority 0
      ip daddr 224.0.0.0/4 drop
    }
  }`);
  const a2 = await broker('a2', a.host());
  await a2.waitFor(/is taken/);
  await assertFinds(t, a2, { multicast: /^fault: .*blocked on this LAN.*a1.*=> .*--peer 10.77.1.12:7701/ });
  a.nft('delete table bridge wall');
  await untilFormed([a1, a2]);
  await assertFinds(t, a2, {});

  // Either may have won the merge, and a member with nothing to say multicasts nothing.
  const [representative, member] = (await a1.status()).role === 'representative' ? [a1, a2] : [a2, a1];
  firewall(member.host, 'input', 'ip daddr 224.0.0.0/4 drop');
  await representative.waitFor(/carries on by unicast/);
  await Promise.all([
    assertFinds(t, representative, { multicast: /^fault: multicast from this broker does not reach a\d/ }),
    assertFinds(t, member, {
      multicast: /^fault: this host's firewall blocks multicast.*=> let UDP to 239.255.77.77 port 7702 in/,
    }),
  ]);
}

async function firewalledPort(t) {
  const { lab, broker, a1 } = await startLab(t);
  const [hostB, hostC] = [lab.site('b').host(), lab.site('c').host()];
  const open = firewall(hostB, 'input', 'tcp dport 7701 drop');
  // The site c is behind NAT, which is no fault.
  lab.router.nft(`table ip nat {
    chain out {
      type nat hook postrouting priority 100
      ip saddr ${hostC.address} masquerade
    }
    chain in {
      type filter hook forward priority 0
      ip daddr ${hostC.address} ct state new drop
    }
  }`);
  const [b1, c1] = await Promise.all([broker('b1', hostB), broker('c1', hostC)]);
  await untilFormed([a1, b1, c1]);
  const [, , atC] = await Promise.all([
    assertFinds(t, a1, {
      links: /firewall blocks the link port of cluster b at 10.77.2.11:7701 \(no answer\).*=> open TCP port 7701/,
    }),
    assertFinds(t, b1, {
      links: /firewall blocks this link port: cluster a cannot dial .* 10.77.2.11:7701.*=> open TCP port 7701/,
    }),
    assertFinds(t, c1, {}),
  ]);
  t.truthy(atC.find(({ verdict, text }) => verdict === 'note' && text.includes('this site is behind NAT')));
  open();
  await Promise.all([a1, b1].map((one) => assertFinds(t, one, {})));
  for (const { output } of [a1, b1, c1]) t.notRegex(output, /"level":(40|"warn")/);
}

async function stoppedManager(t) {
  const { lab, manager, broker, a1 } = await startLab(t);
  // Neither site can dial the other.
  const open = firewall(lab.router, 'forward', 'tcp dport 7701 reject');
  const b1 = await broker('b1', lab.site('b').host());
  await until(async () => (await manager.status()).clusters.length === 2, 'b to register');
  await assertFinds(t, b1, {
    links: /^fault: cluster a at 10.77.1.12:7701 \(connection refused\).*cut off => open TCP port 7701/,
  });
  open();
  await untilFormed([a1, b1]);

  await manager.kill('SIGTERM');
  await assertFinds(t, b1, { manager: /^fault: the manager is stopped.*10.77.1.11:7700.*=> start "skerry manager"/ });
  await manager.restart();
  firewall(manager.host, 'input', `ip saddr ${a1.host.address} tcp dport 7700 drop`);
  await Promise.all([
    assertFinds(t, b1, {}),
    assertFinds(t, a1, { manager: /^fault: the manager runs.*a firewall blocks.*=> open TCP port 7700/ }),
  ]);
}

async function faultsOfOneHost(t) {
  const { a, broker, a1 } = await startLab(t);
  const host = a.host();
  firewall(host, 'input', 'udp dport 7701 drop');
  const a2 = await broker('a2', host);
  const links = /^fault: .*has not got the cluster's tables => .*open UDP port 7701 of 10.77.1.13/;
  await Promise.all([a1, a2].map((one) => assertFinds(t, one, { links })));

  const twoCards = a.host();
  twoCards.addInterface('plant0', '192.168.5.2');
  const a3 = await broker('a3', twoCards, { address: '192.168.5.2', manager: undefined });
  await assertFinds(t, a3, { manager: /^fault: none is set.*=> .*give --address as 10.77.1.14 \(lan0\)$/ });
  await a3.waitFor(/no manager answers on the LAN of 192.168.5.2.*--manager/);
}

// Most of their time is spent waiting, so the cases share it.
test('doctor names a wrong key, blocked multicast, a firewalled link port and a stopped manager', async (t) => {
  const cases = [wrongKey, blockedMulticast, firewalledPort, faultsOfOneHost, stoppedManager];
  const outcomes = await Promise.allSettled(cases.map((one) => one(t)));
  for (const { reason } of outcomes) if (reason) throw reason;
});
