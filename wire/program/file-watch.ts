import { stat } from 'node:fs/promises';

const POLL_MS = 250;
const NOT_A_FILE = 'not a file';

/**
 * Calls back when files may have changed and have then been left alone for a moment. It polls, because the system's
 * notifications follow an inode, and so miss a rename or a symlink that is swapped further up the path.
 */
export class FileWatch {
  #seen: string | undefined;
  #reported: string | undefined;
  #poll: NodeJS.Timeout | undefined;
  #stopped = false;

  constructor(
    private readonly files: string[],
    private readonly changed: () => void,
  ) {
    this.#pollLater();
  }

  /** Takes the files for changed, whatever their times say. */
  touch(): void {
    this.#reported = undefined;
  }

  stop(): void {
    this.#stopped = true;
    clearTimeout(this.#poll);
  }

  #pollLater(): void {
    this.#poll = setTimeout(async () => {
      const stamps = await Promise.all(this.files.map(stampOf));
      if (this.#stopped) return;
      this.#pollLater();
      // A pipe can be read only once, and a second try may block.
      if (!stamps.includes(NOT_A_FILE)) this.#saw(stamps.join());
    }, POLL_MS);
  }

  #saw(stamp: string): void {
    const settled = stamp === this.#seen;
    this.#seen = stamp;
    if (!settled || stamp === this.#reported) return;
    this.#reported = stamp;
    this.changed();
  }
}

async function stampOf(file: string): Promise<string> {
  try {
    const found = await stat(file);
    return found.isFile() ? `${found.ino} ${found.size} ${found.mtimeMs} ${found.ctimeMs}` : NOT_A_FILE;
  } catch (error) {
    return String((error as NodeJS.ErrnoException).code);
  }
}
