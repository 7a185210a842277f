import { chmodSync, lchownSync, lstatSync, statSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';

export const OWNER_ONLY = 0o600;

/** Makes the file if it is missing. No other account can open it, even for a moment. */
export function createPrivate(file: string): void {
  // An existing file is not opened, since closing it would release this process's locks on it.
  tryFiles(() => writeFileSync(file, '', { mode: OWNER_ONLY, flag: 'wx' }));
  keepPrivate(file);
}

/** A restored backup may be open to all. What root has made in a service's directory goes to that service. */
export function keepPrivate(file: string): void {
  tryFiles(() => {
    const [found, { uid, gid }] = [lstatSync(file), statSync(dirname(file))];
    if (!found.isFile()) return;
    chmodSync(file, OWNER_ONLY);
    if (found.uid === 0 && uid !== 0) lchownSync(file, uid, gid);
  });
}

/** For what may fail without harm: the disk may be full, and some file systems have neither modes nor owners. */
export function tryFiles(action: () => void): void {
  try {
    action();
  } catch (error) {
    if (!(error as NodeJS.ErrnoException).syscall) throw error;
  }
}
