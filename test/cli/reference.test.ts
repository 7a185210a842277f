import { readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import test from 'ava';
import { catalogue } from '../../cli/settings/catalogue.ts';
import { SCHEMAS } from '../../cli/settings/schemas.ts';
import { PACKAGE_ROOT } from '../support/processes.ts';

/** Where the keys of each kind of table are listed. */
const TABLES = {
  services: ['commands.md', '### Keys of services'],
  routes: ['commands.md', '### Keys of routes'],
  bridges: ['bridges.md', '## Keys'],
  lanes: ['lanes.md', '# Lanes'],
};

/** The first table below a heading: each name in its first column, with the default in its second. */
function documented(page, heading) {
  const lines = readFileSync(join(PACKAGE_ROOT, 'docs', page), 'utf8').split(/\r?\n/);
  const [table] = /^(\|.*\n)+/m.exec(lines.slice(lines.indexOf(heading)).join('\n'));
  const rows = table.trim().split('\n').slice(2);
  return new Map(
    rows.flatMap((row) => {
      const [, names, standard] = row.split('|');
      return Array.from(names.matchAll(/`([^` ]+)[^`]*`/g), ([, name]) => [name, standard.trim()]);
    }),
  );
}

function assertListed(t, rows, settings, nameOf) {
  t.deepEqual([...rows.keys()].sort(), settings.map(nameOf).sort());
  for (const setting of settings) {
    const [name, { standard }] = [nameOf(setting), setting];
    // A default that the schema does not have is told in words, or with placeholders in capitals.
    const literal = /^`?"?([^`"A-Z ]+)"?`?$/.exec(rows.get(name).replace(/^(none|required)$/, ''))?.[1];
    const expected = standard === undefined || standard === '' ? undefined : String(standard);
    t.is(literal, expected?.replace(homedir(), '~').replaceAll('\\', '/'), `the default of ${name}`);
  }
}

test('the reference has every setting with its default, and no other', (t) => {
  for (const [program, schema] of Object.entries(SCHEMAS)) {
    const rows = documented('commands.md', `## skerry ${program}`);
    assertListed(t, rows, catalogue(schema), ({ kind, flag, header }) => (kind === 'tables' ? header : flag));
  }
});

test('the reference has the keys of every kind of table', (t) => {
  const tables = catalogue(SCHEMAS.broker).filter(({ kind }) => kind === 'tables');
  t.deepEqual(tables.map(({ key }) => key).sort(), Object.keys(TABLES).sort());
  for (const { key, fields } of tables) assertListed(t, documented(...TABLES[key]), fields, (field) => field.key);
});
