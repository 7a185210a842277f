import { existsSync } from 'node:fs';
import { access, constants, stat, statfs } from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';
import type { NetworkView } from '../../../../wire/http/views.ts';
import { formatBytes } from '../../../../wire/program/units.ts';
import { spareBytesOf } from '../../../storage/threaded-disk.ts';
import { type Finding, fault, fromProblem, ok, some, warning } from '../report.ts';
import { surveyed } from './clocks.ts';

/** Of room for messages, which is about half of what is free. */
const LOW_BYTES = 256 * 2 ** 20;
const MAKE_ROOM = 'free some space; "skerry status" shows for whom messages are held';

/** `problem` is that of a running broker's store. */
export async function checkDisks(directory: string, problem?: string, view?: NetworkView): Promise<Finding[]> {
  const others = view ? surveyed(view) : [];
  const full = others.filter(({ spareBytes }) => spareBytes <= 0).map(({ name }) => name);
  const low = others.filter(({ spareBytes }) => spareBytes > 0 && spareBytes < LOW_BYTES).map(({ name }) => name);
  const there = 'run "skerry doctor" there, and free some space';
  return [
    problem ? fromProblem('fault', problem) : await checkDirectory(resolve(directory)),
    ...(full.length > 0
      ? [fault(`the disk of ${some(full)} is full or has failed, so messages are refused`, there)]
      : []),
    ...(low.length > 0 ? [warning(`the disk of ${some(low)} is nearly full`, there)] : []),
  ];
}

async function checkDirectory(directory: string): Promise<Finding> {
  // One that is missing will be made.
  let existing = directory;
  while (!existsSync(existing) && dirname(existing) !== existing) existing = dirname(existing);
  const databases = ['broker.db', 'manager.db'].map((name) => join(directory, name)).filter((file) => existsSync(file));
  const cure = "give it to the program's account, mount it for writing, or pass another --data";
  try {
    if (!(await stat(existing)).isDirectory()) return fault(`${existing} is not a directory`, 'pass another --data');
    await Promise.all([existing, ...databases].map((path) => access(path, constants.W_OK)));
    const space = await statfs(existing);
    const text = `${directory} has ${formatBytes(space.bavail * space.bsize)} free`;
    if (spareBytesOf(space) <= 0) return fault(`${text}, so messages are refused`, MAKE_ROOM);
    return spareBytesOf(space) < LOW_BYTES ? warning(`${text}, and is nearly full`, MAKE_ROOM) : ok(text);
  } catch (error) {
    const { path = directory, code } = error as NodeJS.ErrnoException;
    return fault(`cannot write to ${path} (${code})`, cure);
  }
}
