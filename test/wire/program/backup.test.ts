import { copyFileSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import test from 'ava';
import Sqlite from 'better-sqlite3';
import { makeBackup, readLabel, restoreBackup } from '../../../wire/program/backup.ts';
import { openDataDirectory } from '../../../wire/program/database.ts';
import { temporaryDirectory } from '../../support/processes.ts';

const MIGRATIONS = ['CREATE TABLE notes (text)'];
const LABEL = { program: 'test', madeAtMs: 1 };
const NEVER = new AbortController().signal;

/** A program's open database of 2 MB, and an empty folder for backups. */
function prepare(t) {
  const [directory, shelf] = [temporaryDirectory(t), temporaryDirectory(t)];
  const { database, close } = openDataDirectory(directory, 'test', MIGRATIONS);
  t.teardown(close);
  const note = () => database.exec('INSERT INTO notes VALUES (randomblob(10000))');
  database.transaction(() => Array.from({ length: 200 }, note))();
  return { directory, shelf, note, close, source: database.name, file: join(shelf, 'copy') };
}

const restore = async (file, directory, migrations = MIGRATIONS) =>
  restoreBackup(file, readLabel(file), { directory, migrations, signal: NEVER, prepare() {} });

function notesIn(directory, migrations = MIGRATIONS) {
  const { database, close } = openDataDirectory(directory, 'test', migrations);
  const count = database.prepare('SELECT count(*) FROM notes').pluck().get();
  close();
  return count;
}

const spoil = (file) => writeFileSync(file, readFileSync(file).fill('junk', 1_000_000, 1_100_000));

test('a backup is of the moment when it began, though commits go on', async (t) => {
  const { source, file, shelf, note } = prepare(t);
  let copied = false;
  const copying = makeBackup(source, file, LABEL, NEVER).finally(() => {
    copied = true;
  });
  for (; !copied; await new Promise(setImmediate)) note();
  await copying;
  t.deepEqual([readLabel(file), readdirSync(shelf)], [LABEL, ['copy']]);
  const later = [...MIGRATIONS, 'ALTER TABLE notes ADD COLUMN size'];
  const directory = temporaryDirectory(t);
  t.is(await restore(file, directory, later), undefined);
  t.is(notesIn(directory, later), 200);
});

test('a backup replaces no file, not even one that appears meanwhile', async (t) => {
  const { source, file, shelf } = prepare(t);
  const copying = makeBackup(source, file, LABEL, NEVER);
  writeFileSync(file, 'mine');
  for (const attempt of [copying, makeBackup(source, file, LABEL, NEVER)].map((one) => one.catch((error) => error))) {
    t.is((await attempt).message, `${file} exists: give a new name`);
  }
  t.deepEqual([readFileSync(file, 'utf8'), readdirSync(shelf)], ['mine', ['copy']]);
});

test('a backup that fails says why, and leaves nothing', async (t) => {
  const { source, file, shelf, close } = prepare(t);
  const fails = (message, to = file, signal = NEVER) =>
    t.throwsAsync(makeBackup(source, to, LABEL, signal), { name: 'SetupError', message });
  await fails(/interrupted/, file, AbortSignal.abort('SIGINT'));
  await fails(/\(ENOENT\): check the path/, join(shelf, 'missing', 'copy'));
  close();
  spoil(source);
  await fails(/test\.db is damaged, so it was not copied/);
  t.deepEqual(readdirSync(shelf), []);
});

test("a restore keeps the former data, and the former write-ahead log out of the backup's way", async (t) => {
  const { source, file, note } = prepare(t);
  await makeBackup(source, file, LABEL, NEVER);
  note();
  // As a kill leaves it.
  const directory = temporaryDirectory(t);
  for (const suffix of ['', '-wal']) copyFileSync(source + suffix, join(directory, `test.db${suffix}`));
  const former = await restore(file, directory);
  if (process.platform !== 'win32') t.is(statSync(join(directory, 'test.db')).mode & 0o777, 0o600);
  t.deepEqual([notesIn(directory), notesIn(former)], [200, 201]);
});

const BAD_FILES = {
  'has damaged pages': [spoil, /is damaged, so nothing was changed/],
  'is cut short': [(file) => writeFileSync(file, readFileSync(file).subarray(0, 500_000)), /is damaged/],
  'is text': [(file) => writeFileSync(file, 'text'.repeat(100)), /is no backup of Skerry's/],
  'is empty': [(file) => writeFileSync(file, ''), /is no backup of Skerry's/],
  'is another database': [(file) => new Sqlite(file).exec('DROP TABLE skerry_backup').close(), /is no backup/],
  'is from a newer version': [(file) => new Sqlite(file).exec('PRAGMA user_version = 9').close(), /upgrade Skerry/],
};

for (const [name, [change, message]] of Object.entries(BAD_FILES)) {
  test(`a file that ${name} is not restored, and the data stays`, async (t) => {
    const { source, file, directory, note, close } = prepare(t);
    await makeBackup(source, file, LABEL, NEVER);
    note();
    close();
    change(file);
    await t.throwsAsync(restore(file, directory), { name: 'SetupError', message });
    t.deepEqual(readdirSync(directory).sort(), ['test.db', 'test.lock']);
    t.is(notesIn(directory), 201);
  });
}
