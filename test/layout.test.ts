import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join, posix } from 'node:path';
import test from 'ava';
import { PACKAGE_ROOT } from './support/processes.ts';

/** What each folder may import, besides itself. */
const MAY_IMPORT = {
  cli: ['broker', 'manager', 'client-jms-shim', 'topics', 'wire'],
  broker: ['topics', 'wire'],
  manager: ['topics', 'wire'],
  'client-jms-shim': ['topics', 'wire'],
  topics: ['wire'],
  wire: [],
};
const NOT_SOURCE = /^(\..*|node_modules|dist|build)$/;

/** The TypeScript files below a folder. All paths here start at the package's root. */
function sourcesIn(folder) {
  return readdirSync(join(PACKAGE_ROOT, folder), { withFileTypes: true }).flatMap((entry) => {
    const path = posix.join(folder, entry.name);
    if (entry.isDirectory()) return NOT_SOURCE.test(entry.name) ? [] : sourcesIn(path);
    return path.endsWith('.ts') ? [path] : [];
  });
}

/** Those of types count too, and so do dynamic ones. */
function importsIn(folder) {
  return sourcesIn(folder).flatMap((file) => {
    const matches = readFileSync(join(PACKAGE_ROOT, file), 'utf8').matchAll(/(?:from |import |import\()'(\.[^']+)'/g);
    return Array.from(matches, ([, path]) => ({ file, imported: posix.join(posix.dirname(file), path) }));
  });
}

/** The paths in the tree of docs/architecture.md. Those of folders end in a slash. */
function documentedPaths() {
  const page = readFileSync(join(PACKAGE_ROOT, 'docs/architecture.md'), 'utf8');
  const [, tree] = /^## The code\s+```\r?\n([^`]+)```/m.exec(page);
  const names = [];
  return Array.from(tree.matchAll(/^((?: {2}){0,5})(\S+)/gm), ([, indent, name]) => {
    names.splice(indent.length / 2, Infinity, name);
    return names.join('');
  });
}

test('imports point one way', (t) => {
  for (const [folder, allowed] of Object.entries(MAY_IMPORT)) {
    const imports = importsIn(folder);
    t.not(imports.length, 0, folder);
    const strays = imports.filter(({ imported }) => ![folder, ...allowed].includes(imported.split('/')[0]));
    t.deepEqual(strays, []);
  }
});

test('the data and routing modules import nothing of each other', (t) => {
  const into = (folder, other) => importsIn(folder).filter(({ imported }) => imported.startsWith(other));
  t.deepEqual(into('broker/data', 'broker/routing/'), []);
  t.deepEqual(into('broker/routing', 'broker/data/'), []);
});

test('the tree in docs/architecture.md has the source folders that exist, as deep as it goes', (t) => {
  const paths = documentedPaths();
  const gone = paths.filter((path) => !existsSync(join(PACKAGE_ROOT, path)));
  t.deepEqual(gone, []);

  const folders = paths.filter((path) => path.endsWith('/'));
  const opened = new Set(folders.map((folder) => posix.dirname(folder)));
  const sources = sourcesIn('.').flatMap((file) =>
    Array.from(file.matchAll(/\//g), ({ index }) => file.slice(0, index + 1)),
  );
  const unlisted = sources.filter((folder) => opened.has(posix.dirname(folder)) && !folders.includes(folder));
  t.deepEqual([...new Set(unlisted)], []);
});
