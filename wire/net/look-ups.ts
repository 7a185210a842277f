// Node runs two of the system's look-ups at a time, a dead name holds one for seconds, and a process cannot end before
// they have. So they run in a process of their own, which has many threads and is started when a name is asked for.
import { type ChildProcess, fork } from 'node:child_process';
import { isIP, type LookupFunction } from 'node:net';

/** Node gives look-ups half of them. */
const THREADS = 128;
const IDLE_MS = 60_000;

export type Resolve = (name: string) => Promise<string[]>;

export interface Answer {
  name: string;
  addresses: string[];
  failure?: string | undefined;
}

class LookUpProcess {
  ended = false;
  readonly #child: ChildProcess;
  readonly #waiting = new Map<string, ((answer: Answer) => void)[]>();
  readonly #idle = setTimeout(() => (this.#waiting.size > 0 ? this.#idle.refresh() : this.#end()), IDLE_MS).unref();

  constructor() {
    const env = { ...process.env, NODE_OPTIONS: '', UV_THREADPOOL_SIZE: String(THREADS) };
    this.#child = fork(new URL('./look-up-process.js', import.meta.url), {
      env,
      execArgv: [],
      stdio: ['ignore', 'ignore', 'ignore', 'ipc'],
    });
    this.#child.on('message', (answer: Answer) => this.#answer(answer));
    this.#child.on('error', ({ code }: NodeJS.ErrnoException) => this.#end(code)).on('exit', () => this.#end());
    this.#child.unref();
    this.#child.channel?.unref();
  }

  /** Joins the look-up of that name which is under way, if there is one. */
  ask(name: string, answered: (answer: Answer) => void): void {
    this.#idle.refresh();
    if (this.#waiting.get(name)?.push(answered)) return;
    this.#waiting.set(name, [answered]);
    if (this.#child.connected) this.#child.send(name);
  }

  #answer(answer: Answer): void {
    const waiting = this.#waiting.get(answer.name) ?? [];
    this.#waiting.delete(answer.name);
    for (const answered of waiting) answered(answer);
  }

  #end(failure = 'the process for look-ups has ended'): void {
    this.ended = true;
    clearTimeout(this.#idle);
    if (this.#child.connected) this.#child.disconnect();
    for (const name of this.#waiting.keys()) this.#answer({ name, addresses: [], failure });
  }
}

/** One for the whole program, as Node's own pool is. */
let running: LookUpProcess | undefined;

/** Asks the system, which alone knows all sources of names. It rejects with a `code`, as `dns.lookup` does. */
export const systemResolve: Resolve = (name) =>
  new Promise((resolve, reject) => {
    if (!running || running.ended) running = new LookUpProcess();
    running.ask(name, ({ addresses, failure: code }) =>
      code ? reject(Object.assign(new Error(`cannot look up ${name} (${code})`), { code })) : resolve(addresses),
    );
  });

/** The same, as the `lookup` of a socket that has `autoSelectFamily`. */
export const socketLookUp: LookupFunction = (name, _options, found) =>
  void systemResolve(name).then(
    (addresses) =>
      found(
        null,
        addresses.map((address) => ({ address, family: isIP(address) })),
      ),
    (error) => found(error, []),
  );
