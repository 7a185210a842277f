import { readdirSync, readFileSync } from 'node:fs';
import { extname, join, sep } from 'node:path';
import { fileURLToPath } from 'node:url';
import { Text } from '../../../wire/http/api.ts';

const PAGE = fileURLToPath(new URL('page/', import.meta.url));
const TYPES = new Map([
  ['.html', 'text/html; charset=utf-8'],
  ['.css', 'text/css; charset=utf-8'],
  ['.js', 'text/javascript; charset=utf-8'],
  ['.svg', 'image/svg+xml'],
]);

let assets: Map<string, Text> | undefined;

/** The files of the page, by URL path: `/` itself, and the rest under `/dashboard/`. */
export function dashboardAssets(): Map<string, Text> {
  assets ??= new Map(readAssets());
  return assets;
}

function* readAssets(): Iterable<[string, Text]> {
  for (const file of readdirSync(PAGE, { recursive: true, encoding: 'utf8' })) {
    const type = TYPES.get(extname(file));
    const path = file === 'index.html' ? '/' : `/dashboard/${file.replaceAll(sep, '/')}`;
    if (type) yield [path, new Text(type, readFileSync(join(PAGE, file), 'utf8'))];
  }
}
