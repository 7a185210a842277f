import {
  closeSync,
  existsSync,
  fsyncSync,
  lstatSync,
  mkdtempSync,
  openSync,
  renameSync,
  rmSync,
  statfsSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { copyFile } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import Sqlite, { type Database } from 'better-sqlite3';
import { SetupError } from '../errors.ts';
import { BACKUP_TABLE, isBackup, isDamage, migrate, requireFormat, takeLock } from './database.ts';
import { keepPrivate, OWNER_ONLY, tryFiles } from './private-files.ts';

/** A broker refuses messages when its disk has less than this. */
const LEFT_FREE_BYTES = 128 * 2 ** 20;
const SQLITE_SUFFIXES = ['', '-wal', '-shm', '-journal'];

/** What a backup says of itself. */
export interface Label {
  program: string;
  madeAtMs: number;
}

export interface Restoration {
  directory: string;
  migrations: readonly string[];
  /** Changes the copy before it takes its place. */
  prepare(database: Database): void;
  signal: AbortSignal;
}

/** Copies one moment of a database, which its program may be writing. The file is there whole, or not at all. */
export async function makeBackup(source: string, file: string, label: Label, signal: AbortSignal): Promise<void> {
  let database: Database | undefined;
  const taken = new SetupError(`${file} exists: give a new name`);
  try {
    if (lstatSync(file, { throwIfNoEntry: false })) throw taken;
    if (!statSync(source, { throwIfNoEntry: false })) {
      throw new SetupError(`there is no ${source}: name the data with --data or --config, and whose it is with --of`);
    }
    database = new Sqlite(source, { readonly: true });
    // Outside a transaction, each of the program's commits would begin the copy again.
    const pages = database.exec('BEGIN').pragma('page_count', { simple: true }) as number;
    if (pages === 0) throw new SetupError(`${source} is empty: start its ${label.program} first`);
    requireRoom(dirname(file), pages * (database.pragma('page_size', { simple: true }) as number), source);
    await withDraft(file, async (draft) => {
      await database?.backup(draft, { progress: () => signal.throwIfAborted() as never });
      database?.close();
      edit(draft, (copy) => {
        requireIntact(copy);
        copy.exec(`CREATE TABLE ${BACKUP_TABLE} (program TEXT NOT NULL, made_at_ms INTEGER NOT NULL) STRICT`);
        copy.prepare(`INSERT INTO ${BACKUP_TABLE} VALUES (:program, :madeAtMs)`).run(label);
      });
      // This fails if the name has been taken meanwhile. A hard link would too, but a USB stick has none.
      writeFileSync(file, '', { mode: OWNER_ONLY, flag: 'wx' });
      renameSync(draft, file);
    });
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'EEXIST') throw taken;
    if (signal.aborted) throw new SetupError(`the backup was interrupted, so there is no ${file}: run it again`);
    if (isDamage(error)) throw new SetupError(`${source} is damaged, so it was not copied: restore an earlier backup`);
    throw explain(error, `cannot copy ${source} to ${file}`);
  } finally {
    database?.close();
  }
}

export function readLabel(file: string): Label {
  let database: Database | undefined;
  const foreign = new SetupError(`${file} is no backup of Skerry's: give a file that "skerry backup" has made`);
  try {
    if (!statSync(file).isFile()) throw foreign;
    database = new Sqlite(file, { readonly: true });
    const query = `SELECT program, made_at_ms AS madeAtMs FROM ${BACKUP_TABLE}`;
    const label = isBackup(database) && database.prepare<[], Label>(query).get();
    if (!label) throw foreign;
    return label;
  } catch (error) {
    throw (error as { code?: string }).code === 'SQLITE_NOTADB' ? foreign : explainRestore(error, file, `read ${file}`);
  } finally {
    database?.close();
  }
}

/** Puts a backup in the place of a stopped program's database. If there was one, gives the folder that it is in now. */
export async function restoreBackup(
  file: string,
  { program }: Label,
  { directory, migrations, prepare, signal }: Restoration,
): Promise<string | undefined> {
  const lock = takeLock(directory, program);
  const target = join(directory, `${program}.db`);
  try {
    return await withDraft(target, async (draft) => {
      await copyFile(file, draft);
      if (signal.aborted) throw new SetupError('the restore was interrupted, so nothing was changed: run it again');
      // It has the backup's mode now, which may be read-only or open to all.
      keepPrivate(draft);
      edit(draft, (copy) => {
        requireFormat(copy, file, migrations);
        requireIntact(copy);
        copy.exec(`DROP TABLE ${BACKUP_TABLE}`);
        migrate(copy, migrations);
        prepare(copy);
      });
      const folder = setAside(target);
      renameSync(draft, target);
      keepPrivate(target);
      return folder;
    });
  } catch (error) {
    throw explainRestore(error, file, `restore ${file} in ${directory}`);
  } finally {
    lock.close();
  }
}

/** The draft has a folder of its own, which is closed to others and also takes what SQLite makes beside it. */
async function withDraft<T>(file: string, work: (draft: string) => Promise<T>): Promise<T> {
  const folder = mkdtempSync(`${file}.partial-`);
  try {
    const draft = join(folder, 'draft.db');
    writeFileSync(draft, '', { mode: OWNER_ONLY });
    return await work(draft);
  } finally {
    rmSync(folder, { recursive: true, force: true });
    syncDirectory(dirname(file));
  }
}

/** Leaves one synced file, that can be read where nothing can be written. */
function edit(file: string, change: (database: Database) => void): void {
  const database = new Sqlite(file);
  try {
    database.pragma('journal_mode = DELETE');
    database.pragma('synchronous = FULL');
    database.transaction(change)(database);
  } finally {
    database.close();
  }
}

function requireIntact(database: Database): void {
  if (database.pragma('integrity_check(1)', { simple: true }) === 'ok') return;
  throw new Sqlite.SqliteError('database disk image is malformed', 'SQLITE_CORRUPT');
}

function requireRoom(directory: string, bytes: number, source: string): void {
  const { bavail, bsize } = statfsSync(directory);
  const neededBytes = bytes + (statSync(directory).dev === statSync(source).dev ? LEFT_FREE_BYTES : 0);
  if (bavail * bsize >= neededBytes) return;
  throw new SetupError(
    `the backup needs ${neededBytes} bytes free in ${directory}, which has ${bavail * bsize}: choose another disk`,
  );
}

/** SQLite would apply the old file's write-ahead log to the new one. */
function setAside(file: string): string | undefined {
  const found = SQLITE_SUFFIXES.map((suffix) => file + suffix).filter(existsSync);
  if (found.length === 0) return undefined;
  const folder = mkdtempSync(join(dirname(file), 'replaced-'));
  for (const old of found) renameSync(old, join(folder, basename(old)));
  return folder;
}

function syncDirectory(directory: string): void {
  tryFiles(() => {
    const descriptor = openSync(directory, 'r');
    tryFiles(() => fsyncSync(descriptor));
    closeSync(descriptor);
  });
}

function explainRestore(error: unknown, file: string, attempt: string): unknown {
  if (isDamage(error)) return new SetupError(`${file} is damaged, so nothing was changed: take another backup`);
  return explain(error, `cannot ${attempt}`);
}

function explain(error: unknown, failure: string): unknown {
  const { code, syscall } = error as NodeJS.ErrnoException;
  if (!syscall && !(error instanceof Sqlite.SqliteError)) return error;
  const cure = code === 'ENOENT' || code === 'ENOTDIR' ? 'check the path' : 'check the free space and the permissions';
  return new SetupError(`${failure} (${code}): ${cure}`);
}
