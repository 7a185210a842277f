import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import test from 'ava';
import { PARTS } from '../../bench/parts.ts';
import { launch, PACKAGE_ROOT, temporaryDirectory } from '../support/processes.ts';

for (const part of Object.keys(PARTS)) {
  test(`the benchmark's part "${part}" runs, and fills its tables`, async (t) => {
    const chart = join(temporaryDirectory(t), 'chart.svg');
    const argv = [process.execPath, join(PACKAGE_ROOT, 'build/bench/main.js'), part, '--smoke', '--chart', chart];
    const { code, stdout } = await launch(t, argv).ended(150_000);
    t.is(code, 0);
    t.regex(stdout, /^\| -+ \|.*\n\| .*\d/m);
    t.notRegex(stdout, /NaN|undefined/);
    if (part === 'speed') t.regex(readFileSync(chart, 'utf8'), /<rect class="own"/);
  });
}
