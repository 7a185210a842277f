import test from 'ava';
import { checkKey } from '../../../broker/admin/doctor/checks/key.ts';
import { checkLinks } from '../../../broker/admin/doctor/checks/links.ts';
import { Keyring } from '../../../wire/keys/keyring.ts';
import { sandbox } from '../../support/running.ts';

/** Of a representative that is alone, and has tried these sites with these results. */
function evidenceOf(t, { sites = {}, manager = undefined, strangers = [] }) {
  const { keyFile } = sandbox(t);
  const knocked = (address, result) => ({ address, result, reason: result });
  const directory = { reachable: () => false, current: () => ({}), policy: {} };
  const router = { books: { directory }, membership: { role: 'representative', members: [] } };
  return {
    settings: { keyFile },
    keys: new Keyring(keyFile),
    host: '10.0.0.1',
    running: { broker: { router, context: { self: {} }, status: () => ({}) }, network: { rejections: { strangers } } },
    lan: { speakers: new Map(), strangers: new Set(), managers: new Map() },
    manager: manager && knocked('a:7700', manager),
    tried: Object.entries(sites).map(([name, result]) => ({
      kind: 'site',
      name,
      cluster: name,
      ...knocked(`${name}:7701`, result),
    })),
    untried: 0,
    callBacks: [],
  };
}

test('a site that nobody answers is told to mend its own uplink, and not to forget the others', (t) => {
  const cures = (sites, manager) => checkLinks(evidenceOf(t, { sites, manager })).map(({ cure }) => cure);
  const [own, ...more] = cures({ a: 'silent', b: 'silent' }, 'silent');
  t.regex(own, /default route of 10.0.0.1, this site's uplink/);
  t.deepEqual(more, []);
  t.regex(cures({ a: 'silent', b: 'silent' }, 'manager')[1], /"skerry forget b"/);
  t.regex(cures({ a: 'silent', b: 'refused' }, 'silent')[1], /^start its broker/);
});

test('a caller that was refused is no longer named once this host has its key', (t) => {
  const verdict = (fingerprint) =>
    checkKey(evidenceOf(t, { strangers: [{ host: '10.0.1.1', fingerprint }] }))[0].verdict;
  t.is(verdict('0123456789abcdef'), 'fault');
  t.is(verdict(new Keyring(sandbox(t).keyFile).first.fingerprint), 'ok');
});
