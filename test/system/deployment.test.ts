import { copyFileSync, mkdirSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import test from 'ava';
import { launch, PACKAGE_ROOT, temporaryDirectory } from '../support/processes.ts';
import { until } from '../support/wait.ts';
import { createLab } from './lab.ts';

const GUIDE = readFileSync(join(PACKAGE_ROOT, 'docs/deployment.md'), 'utf8');
const SITES = ['control', 'harbour', 'hill'];
/** The commands that run on, and what each prints when the reader may take the next step. */
const LASTING = { manager: /ready: manager/, broker: /ready: broker/, sub: /subscribed to/ };

/** Every line of every code block, with the host that its block names. */
const STEPS = [...GUIDE.matchAll(/^```\w*\n(.*?)^```/gms)].flatMap(([, block]) => {
  const [heading, ...lines] = block.trim().split('\n');
  const [, name, site] = /^# on ((\w+)-\d)$/.exec(heading);
  return lines.map((line) => ({ name, site, line, command: line.split(' ')[1] }));
});

/** Hosts that have a name, a home directory and `skerry` on the path. */
function createHosts(t) {
  const lab = createLab(t);
  const sites = Object.fromEntries(SITES.map((site) => [site, lab.site(site)]));
  const directory = temporaryDirectory(t);
  symlinkSync(join(PACKAGE_ROOT, 'dist/cli/main.js'), join(directory, 'skerry'));
  const hosts = {};
  for (const { name, site } of STEPS) {
    if (hosts[name]) continue;
    const [host, home] = [sites[site].host(), join(directory, name)];
    mkdirSync(home);
    const options = { host, cwd: home, env: { HOME: home, PATH: `${directory}:${process.env.PATH}` } };
    const type = (line) =>
      launch(t, ['unshare', '--uts', 'sh', '-c', `hostname ${name}; exec ${line}`], {
        ...options,
        label: `${name}: ${line}`,
      });
    const status = async () => JSON.parse((await type('skerry status --json').ended()).stdout);
    hosts[name] = { home, type, status };
  }
  return hosts;
}

test('the guide has at most one address typed for each site, and no topic outside pub and sub', (t) => {
  for (const site of SITES) {
    const typed = STEPS.filter((step) => step.site === site).map(({ line }) => line);
    t.true(typed.length > 0);
    t.true((typed.join('\n').match(/\d+\.\d+\.\d+\.\d+|\S+:\d+/g) ?? []).length <= 1, site);
  }
  for (const { line, command } of STEPS) if (!/^[ps]ub$/.test(command)) t.notRegex(line, /[/#]/);
});

test("the guide's commands join three sites, carry a message across, and hand over", async (t) => {
  const hosts = createHosts(t);
  const running = {};
  const promised = [...GUIDE.matchAll(/`hill-1` prints `(.*?)`/g)].map(([, line]) => `${line}\n`);
  let published = 0;

  for (const { name, line, command } of STEPS) {
    const host = hosts[name];
    if (line.includes('--key-file'))
      copyFileSync(join(hosts['control-1'].home, 'skerry.key'), join(host.home, 'skerry.key'));
    if (command === 'status') {
      await until(async () => (await host.status()).clusters.length === SITES.length, 'all sites to show', 20_000);
    }
    if (command === 'stop') t.like(await host.status(), { role: 'representative' });

    const program = host.type(line);
    if (LASTING[command]) {
      running[`${name} ${command}`] = program;
      await program.waitFor(LASTING[command]);
      continue;
    }
    const { code, stdout } = await program.ended();
    t.is(code, 0, line);
    if (command === 'status') for (const site of SITES) t.true(stdout.includes(site));
    if (command === 'stop') {
      t.like(await hosts['harbour-2'].status(), { representative: 'harbour-2', members: ['harbour-2'] });
      t.like(await running[`${name} broker`].ended(), { code: 0, stderr: '' });
    }
    if (command === 'pub') {
      const expected = promised.slice(0, ++published).join('');
      await until(() => running['hill-1 sub'].stdout === expected, `hill-1 to print ${expected}`);
    }
  }

  t.is(published, 2);
  t.deepEqual((await hosts['control-2'].status()).members.toSorted(), ['control-1', 'control-2']);
});
