import type { Instance } from '../../boundary.ts';
import { readLogin, serviceOfLogin } from '../tables/marks.ts';
import { Roll } from './roll.ts';

/**
 * Every login in reach. A broker knows all of the network's, and sends to few services, so they stay the marks that
 * they came as until a service is sent to.
 */
export class Register {
  readonly #marks = new Map<string, Set<string>>();
  readonly #rolls = new Map<string, Roll>();

  constructor(private readonly changed: (service: string) => void) {}

  get names(): Iterable<string> {
    return this.#marks.keys();
  }

  instances(service: string): Instance[] {
    return (this.#rolls.get(service) ?? this.#read(service)).all;
  }

  /** Undefined if nobody is online. */
  roll(service: string): Roll | undefined {
    if (!this.#rolls.has(service) && this.#marks.has(service)) this.#rolls.set(service, this.#read(service));
    return this.#rolls.get(service);
  }

  add(mark: string): void {
    const service = serviceOfLogin(mark);
    const marks = this.#marks.get(service) ?? new Set();
    if (marks.has(mark)) return;
    this.#marks.set(service, marks.add(mark));
    this.#rolls.get(service)?.add(readLogin(mark));
    this.changed(service);
  }

  delete(mark: string): void {
    const service = serviceOfLogin(mark);
    const marks = this.#marks.get(service);
    if (!marks?.delete(mark)) return;
    if (marks.size > 0) this.#rolls.get(service)?.delete(readLogin(mark));
    else for (const known of [this.#marks, this.#rolls]) known.delete(service);
    this.changed(service);
  }

  #read(service: string): Roll {
    const roll = new Roll();
    for (const mark of this.#marks.get(service) ?? []) roll.add(readLogin(mark));
    return roll;
  }
}
