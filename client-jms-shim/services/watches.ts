import { isUnder } from '../../topics/filters.ts';
import { PRESENCE_ROOT, type Presence, presenceTopicOf } from '../../topics/services.ts';
import { Condition } from '../condition.ts';
import { IllegalStateError, ListenerError, RefusedError, type SkerryError, TimeoutError } from '../errors.ts';
import { jsonIn, type Publication } from '../mqtt/publication.ts';
import type { Transport } from '../mqtt/transport.ts';
import type { Settings } from '../options.ts';

export type PresenceListener = (instances: readonly Presence[]) => unknown;

export interface PresenceWatch extends Disposable {
  /** The last list that has come. It stands while the connection is lost. */
  readonly instances: readonly Presence[];
  close(): void;
}

interface Watched {
  instances?: readonly Presence[];
  failure?: SkerryError;
  /** How many watches are open or opening. */
  users: number;
  listeners: Set<PresenceListener>;
}

/** Follows the presence of services on one line, with one subscription for each. */
export class Watches {
  readonly #settings: Settings;
  /** By topic. */
  readonly #watched = new Map<string, Watched>();
  readonly #changes = new Condition();
  #transport: Transport | undefined;

  constructor(settings: Settings) {
    this.#settings = settings;
  }

  async open(service: string, listener: PresenceListener): Promise<PresenceWatch> {
    const topic = presenceTopicOf(service);
    const watched = this.#watched.get(topic) ?? this.#add(topic);
    watched.users++;
    const { timeoutMs } = this.#settings;
    await this.#changes.until(() => (watched.instances ?? watched.failure) !== undefined, { timeoutMs });
    if (!watched.instances) {
      this.#release(topic, watched);
      const fault = `the list of the instances of ${service} did not come in ${timeoutMs} ms`;
      throw watched.failure ?? new TimeoutError(`${fault}: check the broker, or raise timeoutMs`);
    }
    const tell = (instances: readonly Presence[]): void => void this.#tell(service, listener, instances);
    const close = (): void => {
      if (watched.listeners.delete(tell)) this.#release(topic, watched);
    };
    watched.listeners.add(tell);
    tell(watched.instances);
    return {
      get instances() {
        return watched.instances ?? [];
      },
      close,
      [Symbol.dispose]: close,
    };
  }

  /** False if it is not about presence. */
  take({ topic, payload }: Publication): boolean {
    if (!isUnder(PRESENCE_ROOT, topic)) return false;
    const watched = this.#watched.get(topic);
    const instances = watched && jsonIn(payload);
    if (!watched || !Array.isArray(instances)) return true;
    watched.instances = instances;
    for (const tell of watched.listeners) tell(instances);
    this.#changes.notify();
    return true;
  }

  attach(transport: Transport): void {
    this.#transport = transport;
    for (const [topic, watched] of this.#watched) this.#subscribe(topic, watched);
  }

  detach(): void {
    this.#transport = undefined;
  }

  close(): void {
    const failure = new IllegalStateError('the connection has closed, or the instance has logged out: begin anew');
    for (const watched of this.#watched.values()) watched.failure = failure;
    this.#watched.clear();
    this.#changes.notify();
  }

  #add(topic: string): Watched {
    const watched: Watched = { users: 0, listeners: new Set() };
    this.#watched.set(topic, watched);
    this.#subscribe(topic, watched);
    return watched;
  }

  #release(topic: string, watched: Watched): void {
    if (--watched.users === 0 && this.#watched.delete(topic)) void this.#transport?.unsubscribe(topic);
  }

  #subscribe(topic: string, watched: Watched): void {
    this.#transport?.subscribe([topic], {}).catch((error) => {
      // After a lost connection, the next one subscribes.
      if (!(error instanceof RefusedError)) return;
      if (watched.instances) this.#settings.onError(error);
      watched.failure = error;
      this.#changes.notify();
    });
  }

  async #tell(service: string, listener: PresenceListener, instances: readonly Presence[]): Promise<void> {
    try {
      await listener(instances);
    } catch (cause) {
      this.#settings.onError(new ListenerError(`the watcher of ${service} threw: catch it there`, { cause }));
    }
  }
}
