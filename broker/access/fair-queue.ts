/** Half of Node's thread pool. The rest is left for files. */
const AT_ONCE = 2;
const MAX_WAITING = 50_000;
const MAX_WAITING_PER_SOURCE = 10_000;

/** It must not reject. */
type Job = () => Promise<void>;

/** Runs a few jobs at a time. Sources take turns, so one that floods delays only itself. */
export class FairQueue {
  readonly #lines = new Map<string, Set<Job>>();
  #waiting = 0;
  #running = 0;

  hasRoom(source: string): boolean {
    return this.#waiting < MAX_WAITING && (this.#lines.get(source)?.size ?? 0) < MAX_WAITING_PER_SOURCE;
  }

  add(source: string, job: Job): void {
    this.#lines.set(source, (this.#lines.get(source) ?? new Set<Job>()).add(job));
    this.#waiting++;
    this.#runNext();
  }

  /** False if it has started. */
  withdraw(source: string, job: Job): boolean {
    const line = this.#lines.get(source);
    if (!line?.delete(job)) return false;
    this.#waiting--;
    if (line.size === 0) this.#lines.delete(source);
    return true;
  }

  #runNext(): void {
    const [first] = this.#lines;
    if (!first || this.#running >= AT_ONCE) return;
    const [source, line] = first;
    const job = line.values().next().value as Job;
    this.withdraw(source, job);
    if (this.#lines.delete(source)) this.#lines.set(source, line);
    this.#running++;
    job().then(() => {
      this.#running--;
      this.#runNext();
    });
  }
}
