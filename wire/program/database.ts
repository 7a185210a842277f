import { mkdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import Sqlite, { type Database } from 'better-sqlite3';
import { SetupError } from '../errors.ts';
import { createPrivate, keepPrivate } from './private-files.ts';

/** A larger file would delay the start by seconds. Damage in it is reported when it is met. */
const CHECKED_BYTES = 256 * 2 ** 20;

/** Only a backup has this table. */
export const BACKUP_TABLE = 'skerry_backup';

/** Brings a database to the newest format. Step n of `migrations` leads from version n to version n + 1. */
export function migrate(database: Database, migrations: readonly string[]): void {
  const version = database.pragma('user_version', { simple: true }) as number;
  if (version === migrations.length) return;
  database.transaction(() => {
    for (const step of migrations.slice(version)) database.exec(step);
    database.pragma(`user_version = ${migrations.length}`);
  })();
}

export class DirectoryInUse extends SetupError {}

export interface DataDirectory {
  database: Database;
  close(): void;
}

/** Takes a data directory for this process alone, and opens the program's database in it. */
export function openDataDirectory(directory: string, program: string, migrations: readonly string[]): DataDirectory {
  const lock = takeLock(directory, program);
  const file = join(directory, `${program}.db`);
  let database: Database | undefined;
  const close = (): void => {
    database?.close();
    lock.close();
  };
  try {
    // SQLite gives the files that it makes beside a database the mode and owner of that.
    createPrivate(file);
    for (const suffix of ['-wal', '-shm']) keepPrivate(file + suffix);
    inspect(file, migrations);
    database = new Sqlite(file);
    // This only takes effect on a new file, and writes to an old one.
    if (database.pragma('page_count', { simple: true }) === 0) database.pragma('auto_vacuum = INCREMENTAL');
    migrate(database, migrations);
    database.pragma('journal_mode = WAL');
    database.pragma('synchronous = FULL');
    return { database, close };
  } catch (error) {
    close();
    throw explainDatabaseError(error, file);
  }
}

export function isDamage(error: unknown): boolean {
  return error instanceof Sqlite.SqliteError && /CORRUPT|NOTADB/.test(error.code);
}

export function explainDatabaseError(error: unknown, file: string): unknown {
  if (!(error instanceof Sqlite.SqliteError)) return error;
  const cure = isDamage(error)
    ? 'restore it from a backup, or move it away to start empty'
    : 'check the free space and the permissions there';
  return new SetupError(`cannot use ${file} (${error.message}): ${cure}`);
}

export function isBackup(database: Database): boolean {
  return database.prepare('SELECT 1 FROM sqlite_schema WHERE name = ?').get(BACKUP_TABLE) !== undefined;
}

export function requireFormat(database: Database, file: string, migrations: readonly string[]): void {
  const version = database.pragma('user_version', { simple: true }) as number;
  if (version <= migrations.length) return;
  throw new SetupError(
    `${file} has format ${version}, and this Skerry reads up to ${migrations.length}: upgrade Skerry`,
  );
}

/** Refuses a file that is too new, damaged or a backup. It only reads, since even closing a writer would change the file. */
function inspect(file: string, migrations: readonly string[]): void {
  const database = new Sqlite(file, { readonly: true });
  try {
    requireFormat(database, file, migrations);
    if (isBackup(database)) {
      throw new SetupError(`${file} is a backup that was copied there: put it in place with "skerry restore"`);
    }
    if (statSync(file).size <= CHECKED_BYTES && database.pragma('quick_check(1)', { simple: true }) !== 'ok') {
      throw new Sqlite.SqliteError('database disk image is malformed', 'SQLITE_CORRUPT');
    }
  } finally {
    database.close();
  }
}

/** SQLite's file lock works on every system, and ends with the process however that ends. */
export function takeLock(directory: string, program: string): Database {
  let lock: Database | undefined;
  try {
    mkdirSync(directory, { recursive: true, mode: 0o700 });
    const file = join(directory, `${program}.lock`);
    createPrivate(file);
    lock = new Sqlite(file, { timeout: 0 });
    lock.pragma('journal_mode = MEMORY');
    return lock.exec('BEGIN EXCLUSIVE');
  } catch (error) {
    lock?.close();
    const { code } = error as NodeJS.ErrnoException;
    if (code === 'SQLITE_BUSY') {
      throw new DirectoryInUse(
        `the data directory ${directory} is in use by another ${program}: stop it or pass --data`,
      );
    }
    throw new SetupError(
      `cannot write to the data directory ${directory} (${code}): pass --data with a directory of this user's`,
    );
  }
}
