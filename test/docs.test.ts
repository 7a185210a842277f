import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join, posix } from 'node:path';
import test from 'ava';
import { PACKAGE_ROOT } from './support/processes.ts';

const MANUAL = readdirSync(join(PACKAGE_ROOT, 'docs'))
  .filter((file) => file.endsWith('.md'))
  .map((file) => `docs/${file}`);

/** A page without its blocks of code, where a `#` begins a comment. */
function proseOf(page) {
  return readFileSync(join(PACKAGE_ROOT, page), 'utf8').replace(/^ *```.*?^ *```/gms, '');
}

/** The relative links and images, each with its file from the package's root. */
function linksOf(page) {
  const prose = proseOf(page).replace(/`[^`\n]*`/g, '');
  return Array.from(prose.matchAll(/\]\((?!\w+:)([^)#]*)(?:#([^)]*))?\)/g), ([, path, anchor]) => ({
    file: path ? posix.join(posix.dirname(page), path) : page,
    anchor,
  }));
}

/** As GitHub makes them from headings. */
function anchorsOf(page) {
  return Array.from(proseOf(page).matchAll(/^#+ (.+)$/gm), ([, heading]) =>
    heading
      .toLowerCase()
      .replace(/[^\p{L}\d _-]/gu, '')
      .replaceAll(' ', '-'),
  );
}

test('every relative link leads to a file, and to a heading if it names one', (t) => {
  const links = ['README.md', 'examples/README.md', ...MANUAL].flatMap((page) =>
    linksOf(page).map((link) => ({ page, ...link })),
  );
  t.true(links.some(({ anchor }) => anchor));
  const broken = links.filter(
    ({ file, anchor }) => !existsSync(join(PACKAGE_ROOT, file)) || (anchor && !anchorsOf(file).includes(anchor)),
  );
  t.deepEqual(broken, []);
});

test("every page of docs/ is in the README's table", (t) => {
  const [table] = /^## Documentation$.*/ms.exec(proseOf('README.md'));
  const unlisted = MANUAL.filter((page) => !table.includes(`](${page})`));
  t.deepEqual(unlisted, []);
});
