import { rmSync } from 'node:fs';
import test from 'ava';
import { passFile, readPass } from '../../wire/http/operator.ts';
import { createNetwork, run, untilFormed } from '../support/processes.ts';
import { assertRefused } from './refusal.ts';

function assertGone(t, { pid }) {
  t.throws(() => process.kill(pid, 0), { code: 'ESRCH' });
}

test.serial('stop hands a cluster over, and returns when the broker or manager has ended', async (t) => {
  const network = await createNetwork(t);
  const manager = await network.manager();
  const a1 = await network.broker('a1', { manager: manager.address });
  const a2 = await network.broker('a2');
  await untilFormed([a1, a2]);

  t.like(await run(t, ['stop', '--port', a1.httpPort]), { code: 0, stdout: 'the broker has stopped\n' });
  assertGone(t, a1);
  t.like(await a2.status(), { role: 'representative', members: ['a2'] });
  t.like(await a1.ended(), { code: 0, stderr: '' });
  t.regex(a1.stdout, /stopping on \\"skerry stop\\"/);

  t.like(await run(t, ['stop', 'manager', '--data', manager.settings.data]), {
    code: 0,
    stdout: 'the manager has stopped\n',
  });
  assertGone(t, manager);
  t.like(await manager.ended(), { code: 0, stderr: '' });
  assertRefused(t, await run(t, ['stop', '--port', a1.httpPort]), /there is no broker or manager at/);
  assertRefused(t, await run(t, ['stop', '--data', a1.settings.data]), /no broker runs in/);
});

test.serial("nothing but the operator's token stops a broker or manager", async (t) => {
  const network = await createNetwork(t);
  const servers = { broker: await network.broker('a1'), manager: await network.manager() };
  const admin = ['user', 'add', 'root', '--admin', '--port', servers.broker.httpPort];
  for (const [program, server] of Object.entries(servers)) {
    const file = passFile(server.settings.data, program);
    const ask = async (headers = {}, method = 'POST') =>
      (await fetch(`http://127.0.0.1:${server.httpPort}/api/stop`, { method, headers })).status;
    const authorization = `Bearer ${readPass(file).token}`;
    t.is(await ask(), 401);
    t.is(await ask({ authorization: 'Bearer wrong' }), 401);
    t.is(await ask({ authorization }, 'GET'), 405);
    t.is(await ask({ authorization, origin: 'https://page.example' }), 403);
    if (program === 'broker') t.like(await run(t, admin, { input: 'a password\n' }), { code: 0 });
    t.is(await ask({ authorization: `Basic ${btoa('root:a password')}` }), 401);

    const other = program === 'broker' ? 'manager' : 'broker';
    assertRefused(t, await run(t, ['stop', other, '--port', server.httpPort]), new RegExp(`it is a ${program}`));
    rmSync(file);
    assertRefused(t, await run(t, ['stop', '--port', server.httpPort]), /as an account that can read .*operator.json/);
    t.notRegex(server.stdout, /stopping/);
  }
});
