import { ignore } from '../wire/ignore.ts';
import type { Endpoint } from '../wire/net/address.ts';
import { checkFunction } from './checks.ts';
import type { Context } from './context.ts';
import type { Target } from './dial.ts';
import { ConnectionError, IllegalStateError, RefusedError, type SkerryError, UnsupportedError } from './errors.ts';
import { Identity } from './identity.ts';
import type { Body, ReceivedMessage } from './message/message.ts';
import { type ConnectOptions, type Settings, settingsOf } from './options.ts';
import type { RequestOptions } from './pending-requests.ts';
import { Dispatcher } from './receiving/dispatcher.ts';
import { Feeds } from './receiving/feeds.ts';
import { ACKNOWLEDGE_MODES, type AcknowledgeMode } from './receiving/handout.ts';
import { Requests } from './requests.ts';
import { Sender } from './sending/sender.ts';
import { checkService } from './services/addresses.ts';
import { Desk } from './services/desk.ts';
import { Instance } from './services/instance.ts';
import { type LoginOptions, type MessageHandler, termsOf } from './services/terms.ts';
import type { PresenceListener, PresenceWatch } from './services/watches.ts';
import { Session } from './session.ts';
import { targetsOf } from './targets.ts';
import { asTopic, type Topic } from './topic.ts';
import { Work } from './work.ts';

const CLOSE_GRACE_MS = 2000;

/** Connects to the broker at an address, or to the nearest one. Only a connection that was once made is made again. */
export async function connect(addressOrOptions: string | readonly string[] | ConnectOptions = {}): Promise<Connection> {
  const isAddress = typeof addressOrOptions === 'string' || Array.isArray(addressOrOptions);
  const options = (isAddress ? { address: addressOrOptions } : addressOrOptions) as ConnectOptions;
  const settings = settingsOf(options);
  const identity = new Identity(options.clientId);
  return Connection.open(await targetsOf(options), settings, identity);
}

/** A connection to a cluster, which is made again whenever it is lost, until it is closed or its login ends. */
export class Connection implements AsyncDisposable {
  readonly #sender: Sender;
  readonly #context: Context;
  readonly #requests: Requests;
  readonly #sessions = new Set<Work>();
  readonly #desks = new Set<Desk>();
  #closing: Promise<void> | undefined;

  private constructor(targets: Target[], settings: Settings, identity: Identity) {
    this.#sender = new Sender(targets, settings, (error) => void this.#giveUp(error));
    const feeds = new Feeds(this.#sender, identity);
    const dispatcher = new Dispatcher(settings.timeoutMs);
    this.#context = { settings, identity, outbox: this.#sender.outbox, feeds, dispatcher };
    this.#requests = new Requests(this.#context);
    this.#sender.onAnswer = (message) => this.#requests.take(message);
  }

  static async open(targets: Target[], settings: Settings, identity: Identity): Promise<Connection> {
    const connection = new Connection(targets, settings, identity);
    await connection.#sender.board.lead.openFirst();
    return connection;
  }

  /** The broker in use, or the last one. */
  get broker(): Endpoint {
    const { host, port } = this.#sender.broker.target.address;
    return { host, port };
  }

  get clientId(): string | undefined {
    return this.#context.identity.clientId;
  }

  createSession(mode: AcknowledgeMode = 'auto'): Session {
    this.#checkOpen();
    if (!ACKNOWLEDGE_MODES.includes(mode)) {
      throw new TypeError(`"${mode}" is not a session's mode: give one of ${ACKNOWLEDGE_MODES.join(', ')}`);
    }
    if (mode === 'transacted' && !this.#sender.broker.isSkerry) throw new UnsupportedError('transactions');
    const work: Work = new Work(mode, this.#context, () => this.#sessions.delete(work));
    this.#sessions.add(work);
    return new Session(work, this.#context);
  }

  /** Sends a message, outside any transaction, and resolves with the first reply. */
  async request(topic: Topic | string, body: Body, options: RequestOptions = {}): Promise<ReceivedMessage> {
    return this.#requests.request(asTopic(topic), body, options);
  }

  /** Logs in as an instance of a service. Resolves when every reachable broker knows the instance. */
  async login(service: string, onMessage: MessageHandler, options: LoginOptions = {}): Promise<Instance> {
    this.#checkServices();
    const host = { ...this.#context, board: this.#sender.board, requests: this.#requests };
    const desk = new Desk(termsOf(service, onMessage, options, host.settings), host);
    this.#desks.add(desk);
    void desk.closed.then(() => this.#desks.delete(desk));
    await desk.open(options.signal);
    return new Instance(desk);
  }

  /** Gives the listener a service's instances: once before it resolves, and again after each change. */
  async watch(service: string, listener: PresenceListener = ignore): Promise<PresenceWatch> {
    this.#checkServices();
    return this.#sender.watches.open(checkService(service), checkFunction('the listener', listener));
  }

  /** Undoes `stop`. A connection begins started. */
  start(): void {
    this.#checkOpen();
    this.#context.dispatcher.started = true;
    this.#context.feeds.wake();
    for (const desk of this.#desks) desk.wake();
  }

  /** Consumers give out nothing until `start`; sends go on. Waits for running listeners, unless a listener calls it. */
  async stop(): Promise<void> {
    this.#checkOpen();
    const { dispatcher } = this.#context;
    dispatcher.started = false;
    await dispatcher.unlessDeadlocked(dispatcher.idle());
  }

  /** Logs out, closes the sessions, gives sends that have begun 2 s to complete, and disconnects. */
  close(): Promise<void> {
    this.#closing ??= this.#shutDown();
    return this.#context.dispatcher.unlessDeadlocked(this.#closing);
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  #checkOpen(): void {
    if (this.#closing) throw new IllegalStateError('the connection is closed: connect again');
  }

  #checkServices(): void {
    this.#checkOpen();
    if (!this.#sender.broker.isSkerry) throw new UnsupportedError('named services');
  }

  async #giveUp(cause: SkerryError): Promise<void> {
    const { feeds, outbox, settings } = this.#context;
    const text = `${cause.message}, and connect again, because this connection has closed`;
    const error = cause instanceof RefusedError ? new RefusedError(text, cause.reasonCode) : cause;
    feeds.failAll(error);
    for (const desk of this.#desks) void desk.end(error);
    void outbox.close(0, error);
    this.#closing ??= this.#shutDown();
    await this.#closing;
    settings.onError(error);
    settings.onStatus({ type: 'closed', error });
  }

  async #shutDown(): Promise<void> {
    const { board, outbox, watches } = this.#sender;
    board.mute();
    const sessionsClosed = [...this.#sessions].map((work) => work.close());
    await Promise.all([...[...this.#desks].map((desk) => desk.logout()), this.#context.dispatcher.idle()]);
    watches.close();
    const fault = 'the connection closed before a message was acknowledged, so it may or may not arrive';
    const unsent = new ConnectionError(`${fault}: await each send before closing`);
    await Promise.all([...sessionsClosed, this.#requests.close(), outbox.close(CLOSE_GRACE_MS, unsent)]);
    await board.close();
  }
}
