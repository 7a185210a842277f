import { setTimeout as sleep } from 'node:timers/promises';
import { nanoid } from 'nanoid';
import type { Endpoint } from '../wire/address.ts';
import type { Target } from './dial.ts';
import { CertificateError, ConnectionError, IllegalStateError, RefusedError, type SkerryError } from './errors.ts';
import { type ConnectOptions, type Settings, settingsOf, targetOf } from './options.ts';
import { Outbox } from './outbox.ts';
import { refusesLogin } from './reasons.ts';
import { Session } from './session.ts';
import { Subscriptions } from './subscriptions.ts';
import { Transport } from './transport.ts';

const FIRST_RETRY_MS = 100;
const LONGEST_RETRY_MS = 5000;
const CLOSE_GRACE_MS = 2000;
/** More would have the broker count this host as one that guesses passwords. */
const MAX_REFUSED_LOGINS = 3;

/** Connects to the broker at an address, or to the nearest one. Only a connection that was once made is made again. */
export async function connect(addressOrOptions: string | ConnectOptions = {}): Promise<Connection> {
  const options = typeof addressOrOptions === 'string' ? { address: addressOrOptions } : addressOrOptions;
  const settings = settingsOf(options);
  return Connection.open(await targetOf(options), settings);
}

/** A connection to one broker, which is made again whenever it is lost, until it is closed or its login ends. */
export class Connection implements AsyncDisposable {
  readonly broker: Endpoint;
  /** The MQTT client identifier. It lasts, so that a reconnection replaces what the broker still holds open. */
  readonly clientId = `skerry-${nanoid(16)}`;
  readonly #target: Target;
  readonly #settings: Settings;
  readonly #outbox: Outbox;
  readonly #subscriptions: Subscriptions;
  readonly #sessions = new Set<Session>();
  readonly #stop = new AbortController();
  #transport: Transport;
  #closing: Promise<void> | undefined;

  private constructor(target: Target, settings: Settings) {
    this.broker = { host: target.address.host, port: target.address.port };
    this.#target = target;
    this.#settings = settings;
    this.#outbox = new Outbox(settings);
    this.#subscriptions = new Subscriptions(settings);
    this.#transport = this.#dial();
  }

  static async open(target: Target, settings: Settings): Promise<Connection> {
    const connection = new Connection(target, settings);
    await connection.#transport.opened;
    await connection.#resume();
    void connection.#stayConnected();
    return connection;
  }

  createSession(): Session {
    if (this.#closing) throw new IllegalStateError('the connection is closed: connect again');
    const session: Session = new Session({
      outbox: this.#outbox,
      subscriptions: this.#subscriptions,
      onError: this.#settings.onError,
      onClose: () => this.#sessions.delete(session),
    });
    this.#sessions.add(session);
    return session;
  }

  /** Closes the sessions, gives sends that have begun 2 s to complete, and disconnects. */
  close(): Promise<void> {
    this.#closing ??= this.#shutDown();
    return this.#closing;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  #dial(): Transport {
    return new Transport(this.#target, {
      clientId: this.clientId,
      timeoutMs: this.#settings.timeoutMs,
      onPublication: (publication, qos) => this.#subscriptions.deliver(publication, qos),
    });
  }

  /** Subscribes before it sends, so that consumers get what their own connection kept back. Returns any fault. */
  async #resume(): Promise<SkerryError | undefined> {
    const transport = this.#transport;
    const fault = await Promise.race([transport.ended, this.#subscriptions.attach(transport)]);
    if (fault) {
      this.#subscriptions.detach();
      return fault;
    }
    this.#outbox.attach(transport);
    return undefined;
  }

  async #stayConnected(): Promise<void> {
    const { onError, onStatus } = this.#settings;
    const { signal } = this.#stop;
    let retryMs = FIRST_RETRY_MS;
    while (!signal.aborted) {
      const connectedAtMs = performance.now();
      const error = await this.#transport.ended;
      this.#outbox.detach();
      this.#subscriptions.detach();
      if (signal.aborted) return;
      onStatus({ type: 'disconnected', error });
      onError(error);
      // A broker that accepts and then drops each connection is not dialled in a tight loop.
      if (performance.now() - connectedAtMs > LONGEST_RETRY_MS) retryMs = FIRST_RETRY_MS;

      let fault: SkerryError | undefined = error;
      let refusedLogins = 0;
      while (fault) {
        // The jitter keeps a restarted broker's clients from all returning at once.
        await sleep(retryMs * (0.5 + Math.random() / 2), undefined, { signal }).catch(() => {});
        if (signal.aborted) return;
        retryMs = Math.min(2 * retryMs, LONGEST_RETRY_MS);
        const lastFault: SkerryError = fault;
        this.#transport = this.#dial();
        fault = await this.#transport.opened.then(
          () => this.#resume(),
          (failure: SkerryError) => failure,
        );
        const refused = fault instanceof RefusedError || fault instanceof CertificateError;
        if (fault && refused && fault.message !== lastFault.message) onError(fault);
        if (fault instanceof RefusedError && refusesLogin(fault.reasonCode) && ++refusedLogins === MAX_REFUSED_LOGINS) {
          return this.#giveUp(fault);
        }
      }
      onStatus({ type: 'reconnected' });
    }
  }

  async #giveUp({ message, reasonCode }: RefusedError): Promise<void> {
    const error = new RefusedError(`${message}, and connect again, because this connection has closed`, reasonCode);
    this.#subscriptions.failAll(error);
    await this.#outbox.close(0, error);
    await this.close();
    this.#settings.onError(error);
    this.#settings.onStatus({ type: 'closed', error });
  }

  async #shutDown(): Promise<void> {
    await Promise.all([...this.#sessions].map((session) => session.close()));
    const fault = 'the connection closed before a message was acknowledged, so it may or may not arrive';
    await this.#outbox.close(CLOSE_GRACE_MS, new ConnectionError(`${fault}: await each send before closing`));
    this.#stop.abort();
    await this.#transport.close();
  }
}
