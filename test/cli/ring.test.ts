import test from 'ava';
import { administer } from '../broker/wsn/fixtures.ts';
import { run, skerry } from '../support/processes.ts';
import { runBroker, strandedBroker } from '../support/running.ts';
import { assertRefused } from './refusal.ts';

const at = ({ host, port }) => ['-h', host, '-p', port];

test('pub says that it waits, ring and status say for what, and a forced ring lets it go on', async (t) => {
  const broker = await strandedBroker(t);
  const { name } = broker.status();
  const ring = (...flags) => run(t, ['ring', ...flags, ...at(broker.http)]);
  const pub = skerry(t, ['pub', '$ordered/valve', 'open', ...at(broker.mqtt)]);
  const sub = skerry(t, ['sub', '--sequence', '-v', '-C', 1, '$ordered/#', ...at(broker.mqtt)]);
  await pub.waitFor(/waiting for a number.*skerry ring/);
  await sub.waitFor(/subscribed to/);
  const [waiting, status] = await Promise.all([ring(), run(t, ['status', ...at(broker.http)])]);
  t.regex(waiting.stdout, /^state +waiting\nvoters +none yet\n.*^waiting here +1 message$/ms);
  t.regex(status.stdout, /^ordered topics +waiting; 1 message waiting here$/m);

  t.like(JSON.parse((await ring('--force', '--json')).stdout), { state: 'ordering', voters: [`test/${name}`] });
  t.is((await pub.ended()).code, 0);
  t.like(await sub.ended(), { code: 0, stdout: '1 $ordered/valve open\n' });
});

test('where ordered topics are not used there is no ring to force, and a rule for # does not allow them', async (t) => {
  const broker = await runBroker(t, { allowAnonymous: true });
  assertRefused(t, await run(t, ['ring', '--force', ...at(broker.http)]), /nothing to force/);
  await administer(broker, { action: 'add-rule', subject: 'anonymous', rule: { right: 'readwrite', filter: '#' } });
  assertRefused(t, await run(t, ['sub', '$ordered/#', ...at(broker.mqtt)]), /a rule for # does not cover \$ordered/);
});
