import { mkdtempSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Keyring } from '../../../wire/keys/keyring.ts';
import { sandbox } from '../../support/running.ts';

/** A key file of its own. `write` replaces its keys. */
export function keyFileOf(t, ...keys) {
  const file = join(mkdtempSync(join(sandbox(t).directory, 'keys-')), 'skerry.key');
  const write = (...lines) => writeFileSync(file, lines.join('\n'));
  write(...keys);
  return { file, write };
}

/** A keyring whose keys `hold` replaces at once. */
export function keyringOf(t, ...keys) {
  const { file, write } = keyFileOf(t, ...keys);
  const keyring = new Keyring(file);
  const hold = (...held) => {
    write(...held);
    keyring.reread();
  };
  return Object.assign(keyring, { hold });
}
