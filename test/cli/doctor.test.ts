import { setMaxListeners } from 'node:events';
import { chmodSync, copyFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setImmediate as nextTurn } from 'node:timers/promises';
import test from 'ava';
import { checkClocks } from '../../broker/admin/doctor/checks/clocks.ts';
import { checkDisks } from '../../broker/admin/doctor/checks/disk.ts';
import { knockAll } from '../../broker/admin/doctor/knock.ts';
import { formatReport } from '../../cli/output/doctor.ts';
import { NetworkKey } from '../../wire/keys/key.ts';
import { createNetwork, run, toFlags } from '../support/processes.ts';
import { runBroker, runManager, sandbox } from '../support/running.ts';
import { until } from '../support/wait.ts';

/** A group of its own keeps the brokers of other tests, which have other keys, out of earshot. */
async function ownLan(t) {
  chmodSync(sandbox(t).keyFile, 0o600);
  return { group: (await createNetwork(t)).settings('broker').group };
}

async function doctor(t, settings) {
  const { code, stdout } = await run(t, ['doctor', '--json', ...toFlags(settings)]);
  const { findings } = JSON.parse(stdout);
  const of = (name) =>
    findings
      .filter(({ check }) => check === name)
      .map(({ verdict, text, cure }) => `${verdict}: ${text} => ${cure}`)
      .join('\n');
  return { code, of };
}

/** The settings of a broker that does not run. */
async function stopped(t, own) {
  const { keyFile, directory } = sandbox(t);
  return { ...(await ownLan(t)), cluster: 'a', keyFile, address: '127.0.0.1', httpPort: 0, data: directory, ...own };
}

function viewOf(...others) {
  const figures = { clockOffsetMs: 0, clockErrorMs: 10, spareBytes: 2 ** 40 };
  const members = others.map((own, n) => ({ name: `b${n}`, figures: { ...figures, ...own } }));
  const own = { name: 'a', reachable: true, members: [{ name: 'a1', figures }] };
  return { viewer: { cluster: 'a', broker: 'a1' }, clusters: [own, { name: 'b', reachable: true, members }] };
}

test('a healthy network has no warning, and nobody logs the visit', async (t) => {
  const lan = await ownLan(t);
  const manager = await runManager(t);
  const start = (name) => runBroker(t, { ...lan, name, cluster: name[0], manager: manager.address });
  const brokers = [await start('a1'), await start('a2'), await start('b1')];
  await until(() => brokers.every((one) => one.status().tree.flatMap(({ members }) => members).length === 3), 'a tree');
  const logged = [...sandbox(t).lines];

  const [{ code, stdout }, ofManager] = await Promise.all([
    run(t, ['doctor', '--port', brokers[1].http.port]),
    doctor(t, { port: manager.http.port }),
  ]);
  t.is(code, 0);
  for (const check of ['broker', 'interface', 'multicast', 'key', 'manager', 'links', 'clocks']) {
    t.regex(stdout, new RegExp(`^${check} +ok `, 'm'));
  }
  t.regex(stdout, /this broker's port is open from outside/);
  t.regex(ofManager.of('manager'), /^ok: it is running, with 2 clusters connected/);
  t.deepEqual(sandbox(t).lines, logged);
});

test('of a manager and two sites, the one with another key is named', async (t) => {
  const lan = await ownLan(t);
  const keyFile = join(sandbox(t).directory, 'copy');
  copyFileSync(sandbox(t).keyFile, keyFile);
  const manager = await runManager(t, { keyFile });
  const start = (cluster) => runBroker(t, { ...lan, cluster, manager: manager.address });
  const [a] = [await start('a'), await start('b')];
  await until(() => a.status().clusters.length === 2, 'a tree');
  const secret = NetworkKey.generate();
  writeFileSync(keyFile, secret);
  manager.reload();
  await until(() => a.status().problems.length > 0, 'the refusal');

  const { code, of } = await doctor(t, { port: a.http.port });
  t.is(code, 1);
  t.regex(of('key'), /^fault: wrong key at the manager .*shared with 1 other site => copy/);
  t.false(of('key').includes(secret));
  t.regex(of('links'), /^ok/);
});

test('without a broker, the settings are checked', async (t) => {
  const { http, address } = await runManager(t);
  const settings = await stopped(t, { manager: `127.0.0.1:${http.port}` });
  chmodSync(settings.keyFile, 0o644);
  const { code, of } = await doctor(t, settings);
  t.is(code, 1);
  t.regex(of('broker'), /^fault: no broker answers at 127.0.0.1:\d+/);
  t.regex(of('manager'), RegExp(`^fault: .*is not Skerry\\) => pass --manager ${address}$`));
  t.regex(of('key'), process.platform === 'win32' ? /^ok/ : /^warning: every account .* => chmod 600/m);
});

test('what would keep a broker from starting is a finding', async (t) => {
  const { keyFile, directory } = sandbox(t);
  const { of } = await doctor(t, await stopped(t, { keyFile: join(directory, 'missing'), data: keyFile }));
  t.regex(of('key'), /^fault: cannot read the key file .*missing \(ENOENT\) => make one/);
  t.regex(of('disk'), /^fault: .* is not a directory/);
});

test('a hundred silent sites are tried in 8 s, some at a time, and any more are left', async (t) => {
  let [nowMs, open, most] = [0, 0, 0];
  const timers = [];
  const after = (ms, action) => {
    timers.push({ atMs: nowMs + ms, action });
    return { cancel() {} };
  };
  const dial = () => {
    most = Math.max(most, ++open);
    return () => open--;
  };
  const targets = Array.from({ length: 200 }, (_, n) => ({ cluster: `c${n}`, addresses: [`c${n}:7701`] }));
  const { signal } = new AbortController();
  setMaxListeners(0, signal);
  const tried = knockAll({ dial }, targets, signal, { nowMs: () => nowMs, after });
  for (const { atMs, action } of timers) {
    nowMs = atMs;
    action();
    await nextTurn();
  }
  t.deepEqual({ tried: (await tried).length, nowMs, open, most }, { tried: 128, nowMs: 8000, open: 0, most: 64 });
});

test("the odd clock is named, and another site's full disk", async (t) => {
  const clocks = (...offsets) => checkClocks(viewOf(...offsets.map((clockOffsetMs) => ({ clockOffsetMs }))))[0];
  t.is(clocks(900, -900).verdict, 'ok');
  t.is(checkClocks(viewOf({ clockOffsetMs: 3000, clockErrorMs: 1500 }))[0].verdict, 'ok');
  t.regex(checkClocks(viewOf({ clockErrorMs: 5000 }))[0].text, /^1 broker did not answer in time/);
  t.regex(clocks(0, 300_000).text, /^the clock of b\/b1 is 5 min ahead of this host/);
  t.regex(clocks(30_000, 30_100).text, /^this host's clock is 30 s behind all 2 others/);

  const [, full, low] = await checkDisks(sandbox(t).directory, undefined, viewOf({ spareBytes: 0 }, { spareBytes: 9 }));
  t.deepEqual([full.verdict, low.verdict], ['fault', 'warning']);
  t.regex(full.text, /b\/b0 is full/);
});

test('names stay text, and lines fit a terminal', (t) => {
  const text = `cluster \u001b[2J\n${'far '.repeat(40)}away`;
  const report = { findings: [{ check: 'interface', verdict: 'warning', text, cure: 'wait' }] };
  t.regex(
    formatReport(report),
    /^interface {2}WARNING {2}cluster \\u001b\[2J\\u000afar .* away\n +cure: wait\n\n1 warning$/,
  );
  const lines = formatReport(report, 60).split('\n');
  t.true(lines.every(({ length }) => length <= 60));
  t.is(lines.join(' ').match(/far/g).length, 40);
});
