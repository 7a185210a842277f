import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import test from 'ava';
import { readAclFile, readPasswordFile } from '../../../cli/users/mosquitto.ts';
import { temporaryDirectory } from '../../support/processes.ts';
import { ARGON2, PBKDF2, SHA512 } from './fixtures.ts';

function saved(t, contents) {
  const file = join(temporaryDirectory(t), 'file');
  writeFileSync(file, contents);
  return file;
}

const SAVINGS = [(lines) => `${lines.join('\n')}\n`, (lines) => `\ufeff${lines.join(' \r\n')}`];

test('a password file is read however it was saved', (t) => {
  for (const save of SAVINGS) {
    const lines = [`alice:${PBKDF2}`, '', '# note: two more', `bob smith : ${SHA512}`, `zoë:${ARGON2}`];
    t.deepEqual(readPasswordFile(saved(t, save(lines))), [
      { name: 'alice', hash: PBKDF2 },
      { name: 'bob smith', hash: SHA512 },
      { name: 'zoë', hash: ARGON2 },
    ]);
  }
});

test('an ACL file is read as Mosquitto reads it', (t) => {
  const lines = ['topic read $SYS/#', '# a comment', 'user bob smith', '  topic write  hall 2/#', 'pattern deny %c/x'];
  for (const save of SAVINGS) {
    t.deepEqual(readAclFile(saved(t, save([...lines, 'topic read', 'user alice', 'user bob smith', 'topic %u']))), [
      { subject: 'anonymous', rules: [{ right: 'read', filter: '$SYS/#' }] },
      {
        subject: 'user bob smith',
        rules: [
          { right: 'write', filter: 'hall 2/#' },
          { right: 'readwrite', filter: 'read' },
          { right: 'readwrite', filter: '%u', literal: true },
        ],
      },
      { subject: 'everybody', rules: [{ right: 'deny', filter: '%c/x' }] },
    ]);
  }
});

test('an empty file is refused', (t) => {
  for (const read of [readPasswordFile, readAclFile]) t.throws(() => read(saved(t, '# none\n')), { message: /has no/ });
});

test('a bad line is named, with its cause, and never shown', (t) => {
  for (const [read, first, bad, cause] of [
    [readPasswordFile, `a:${PBKDF2}`, 'b:hunter2', /mosquitto_passwd -U/],
    [readPasswordFile, `a:${PBKDF2}`, 'hunter2', /is not NAME:HASH/],
    [readPasswordFile, `a:${PBKDF2}`, `b:${PBKDF2.slice(0, 60)}`, /damaged/],
    [readPasswordFile, `a:${PBKDF2}`, `a:${SHA512}`, /than line 1/],
    [readAclFile, '# für alle', 'user zoë', /not UTF-8/],
    [readAclFile, 'user a', 'b:hunter2', /does not start with user/],
    [readAclFile, 'user a', 'topic hall 2', /"hall" where read/],
    [readAclFile, 'user a', 'topic read a/#/b', /no topic filter/],
    [readAclFile, 'user a', 'topic', /no topic filter/],
    [readAclFile, 'user a', 'user', /no usable name/],
  ]) {
    const file = saved(t, Buffer.from(`${first}\n${bad}\n`, 'latin1'));
    const { message } = t.throws(() => read(file), { message: cause });
    t.true(message.startsWith(`line 2 of ${file} `) && !message.includes('hunter2'), message);
  }
});
