import { chmodSync, readdirSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import test from 'ava';
import { NetworkKey } from '../../../wire/keys/key.ts';
import { Keyring } from '../../../wire/keys/keyring.ts';
import { assertRefused } from '../../cli/refusal.ts';
import { run } from '../../support/processes.ts';
import { until } from '../../support/wait.ts';
import { keyFileOf } from './keyrings.ts';

const [OLD, NEW] = [NetworkKey.generate(), NetworkKey.generate()];
const [OLD_PRINT, NEW_PRINT] = [OLD, NEW].map((key) => new NetworkKey(key).fingerprint);

test('a key file reads the same with a BOM and CRLF, and anything else names the cure', (t) => {
  const { file } = keyFileOf(t);
  const read = (content) => {
    writeFileSync(file, content);
    return new Keyring(file).fingerprints;
  };
  t.deepEqual(read(`\ufeff${OLD.toUpperCase()}\r\n\r\n${NEW}\r\n${OLD}\r\n`), [OLD_PRINT, NEW_PRINT]);
  for (const bad of ['', 'password', OLD.slice(1), '0'.repeat(64), Buffer.from(OLD, 'utf16le')]) {
    t.throws(() => read(bad), { name: 'SetupError', message: /UTF-8.*skerry keygen/ });
  }
  t.throws(() => read(`${OLD}\n${NEW.slice(1)}`), { message: /^line 2 of .*skerry\.key is not a network key/ });
  t.throws(() => read(Array.from({ length: 9 }, NetworkKey.generate).join('\n')), { message: /more than 8 keys/ });
});

test('a key file that breaks or goes keeps the keys in use, and the log says why and shows no secret', async (t) => {
  const { file, write } = keyFileOf(t, OLD);
  const keys = new Keyring(file);
  const lines = [];
  t.teardown(keys.follow({ info: (line) => lines.push(line), warn: (line) => lines.push(line) }));
  const logged = (pattern) => until(() => pattern.test(lines.at(-1)), String(pattern));

  write(NEW, OLD.slice(0, 30));
  await logged(/^keeping the keys in use .*line 2 of .*: copy the key file again$/);
  rmSync(file);
  await logged(/^keeping the keys in use .*\(ENOENT\): copy the key file again$/);
  t.deepEqual(keys.fingerprints, [OLD_PRINT]);
  write(NEW, OLD);
  await logged(new RegExp(`^sending with key ${NEW_PRINT}, and accepting also ${OLD_PRINT}$`));
  t.false(lines.some((line) => line.includes(OLD.slice(0, 16)) || line.includes(NEW.slice(0, 16))));
});

test('keygen takes a file through a rotation, and refuses a step out of turn', async (t) => {
  const { file } = keyFileOf(t, OLD);
  chmodSync(file, 0o640);
  const { mode } = statSync(file);
  const keygen = (...args) => run(t, ['keygen', '--key-file', file, ...args]);

  const { stdout } = await keygen('--add');
  const [first, added] = new Keyring(file).fingerprints;
  t.is(first, OLD_PRINT);
  t.true(stdout.startsWith(`sending with key ${OLD_PRINT}, and accepting also ${added}\n`));
  assertRefused(t, await keygen('--remove', OLD_PRINT), /--promote another first/);
  assertRefused(t, await keygen('--promote', NEW_PRINT), new RegExp(`give one of ${OLD_PRINT}, ${added}`));
  assertRefused(t, await run(t, ['keygen', '--add']), /--key-file/);
  await keygen('--promote', added);
  await keygen('--remove', OLD_PRINT);
  t.deepEqual(new Keyring(file).fingerprints, [added]);
  t.is(statSync(file).mode, mode);
  t.deepEqual(readdirSync(dirname(file)), ['skerry.key']);
});
