import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import test from 'ava';
import { dial, run, skerry, temporaryDirectory } from '../support/processes.ts';
import { until } from '../support/wait.ts';

function startDemo(t, env = {}) {
  const temporary = temporaryDirectory(t);
  return { temporary, demo: skerry(t, ['demo'], { env: { TMPDIR: temporary, TEMP: temporary, ...env } }) };
}

async function listeningPorts(demo) {
  const ports = [...demo.stdout.matchAll(/http:\/\/127\.0\.0\.1:(\d+)\/ +\d+$/gm)].map(([, port]) => Number(port));
  const attempts = await Promise.allSettled(ports.map(async (port) => (await dial(undefined, port)).destroy()));
  return ports.filter((_, index) => attempts[index].status === 'fulfilled');
}

test.serial('the demo sends a message across sites, its commands work, and Ctrl-C leaves nothing', async (t) => {
  const { temporary, demo } = startDemo(t, { SKERRY_MAX_MEMBERS: '1' });
  await demo.waitFor(/Ctrl-C ends the demo/, 40_000);
  t.regex(demo.stdout, /b2 at site b received "hello from site a"/);
  t.regex(demo.stdout, /c2 at site c received "hello from site a"/);
  t.is((await listeningPorts(demo)).length, 7);
  const [, dashboard] = /^Open (\S+) in a browser/m.exec(demo.stdout);
  t.regex((await fetch(dashboard)).headers.get('content-type'), /^text\/html/);

  const printed = (command) =>
    new RegExp(`main\\.js"? (${command} .*)`)
      .exec(demo.stdout)[1]
      .match(/"[^"]*"|\S+/g)
      .map((word) => word.replaceAll('"', ''));
  const subscriber = skerry(t, printed('sub'));
  await subscriber.waitFor(/^subscribed to /m);
  await until(async () => (await run(t, printed('pub'))).code === 0 && subscriber.stdout, 'the message to cross');
  t.regex(subscriber.stdout, /^demo\/hello across the sites$/m);

  t.like(await demo.kill('SIGINT'), { code: 0, stderr: '' });
  t.deepEqual(await listeningPorts(demo), []);
  t.deepEqual(readdirSync(temporary), []);
});

test.serial('Ctrl-C while the demo starts leaves nothing', async (t) => {
  const { temporary, demo } = startDemo(t);
  const [, directory] = await demo.waitFor(/^Starting .* in (.*)$/m);
  await until(() => existsSync(join(directory, 'manager')), 'the manager to start');
  t.like(await demo.kill('SIGINT'), { code: 0, stderr: '' });
  t.deepEqual(readdirSync(temporary), []);
});

test.serial('the processes and the directory of a killed demo do not outlive it', async (t) => {
  const { temporary, demo } = startDemo(t);
  await demo.waitFor(/^manager .*http/m, 40_000);
  t.is((await listeningPorts(demo)).length, 7);
  await demo.kill('SIGKILL');
  await until(async () => (await listeningPorts(demo)).length === 0, "the demo's processes to end");
  t.deepEqual(readdirSync(temporary), []);
});
