import { Extension } from '../../topics/extensions.ts';
import { type Address, isService, topicOf } from '../../topics/services.ts';
import { Condition } from '../condition.ts';
import type { Context } from '../context.ts';
import { IllegalStateError, LoggedOutError, type SkerryError, TakenOverError, UnsupportedError } from '../errors.ts';
import type { Body } from '../message/message.ts';
import type { Line, LineUser } from '../mqtt/line.ts';
import type { Incoming } from '../mqtt/publication.ts';
import type { Switchboard } from '../mqtt/switchboard.ts';
import type { Greeting, Transport } from '../mqtt/transport.ts';
import type { RequestOptions } from '../pending-requests.ts';
import { SESSION_TAKEN_OVER } from '../reasons.ts';
import type { Requests } from '../requests.ts';
import { Outbox } from '../sending/outbox.ts';
import type { Topic } from '../topic.ts';
import { Caller } from './caller.ts';
import { Conversations } from './conversations/conversations.ts';
import { Handlers } from './handlers.ts';
import { noticeIn } from './notices.ts';
import type { ServiceMessage } from './service-message.ts';
import type { Terms } from './terms.ts';
import { Window } from './window.ts';

const LAST_SENDS_MS = 2000;
/** With a low concurrency, the next messages are at hand all the same. */
const LEAST_HELD_MESSAGES = 256;

/** What a login needs of its connection. */
export interface Host extends Context {
  board: Switchboard;
  requests: Requests;
}

/** The inside of an instance: an MQTT connection of its own, which logs in again whenever it is made again. */
export class Desk implements LineUser {
  readonly greeting: Greeting;
  readonly caller: Caller;
  readonly conversations: Conversations;
  readonly closed: Promise<SkerryError | undefined>;
  address!: Address;
  readonly #terms: Terms;
  readonly #host: Host;
  readonly #line: Line;
  readonly #outbox: Outbox;
  readonly #handlers: Handlers;
  readonly #changes = new Condition();
  #topic = '';
  #transport: Transport | undefined;
  #established = false;
  #leaving: Promise<void> | undefined;
  #ending: Promise<void> | undefined;
  #onClosed!: (failure: SkerryError | undefined) => void;

  constructor(terms: Terms, host: Host) {
    this.#terms = terms;
    this.#host = host;
    this.#outbox = new Outbox(host.settings);
    this.caller = new Caller({ ...host, outbox: this.#outbox }, terms.onUndelivered);
    this.conversations = new Conversations(terms, host);
    this.#handlers = new Handlers(terms, host, this.caller);
    this.greeting = {
      clientId: terms.instance,
      // The broker keeps half of it for answers, which handlers may be waiting for.
      receiveMaximum: 2 * Math.max(terms.concurrency, LEAST_HELD_MESSAGES),
      userProperties: { [Extension.answers]: this.caller.pending.prefix },
    };
    this.#line = host.board.add(this);
    this.closed = new Promise((resolve) => {
      this.#onClosed = resolve;
    });
  }

  async open(signal: AbortSignal | undefined): Promise<void> {
    try {
      await this.#host.board.open(this.#line, `the login as ${this.#terms.service}`, signal);
      this.#established = true;
      // A handler may use the instance that `login` is about to give.
      setImmediate(() => this.#handlers.start());
    } catch (error) {
      await this.end();
      throw (await this.closed) ?? error;
    }
  }

  request(topic: Topic, body: Body, options: RequestOptions): Promise<ServiceMessage> {
    // The address is about to go, and the reply would not find it.
    const caller = this.#leaving && !this.#ending ? this.#host.requests.guest : this.caller;
    return caller.request(topic, body, options);
  }

  wake(): void {
    this.#handlers.wake();
  }

  logout(): Promise<void> {
    this.#leaving ??= this.#leave();
    return this.#leaving;
  }

  /** For a logout that a handler may be waiting for. */
  unlessDeadlocked(logout: Promise<void>): Promise<void> {
    return this.#host.dispatcher.unlessDeadlocked(logout, this.#handlers);
  }

  /** Without waiting for handlers. */
  end(failure?: SkerryError): Promise<void> {
    this.#ending ??= this.#disconnect(failure);
    return this.#ending;
  }

  async attach(transport: Transport): Promise<void> {
    const { service, instance } = this.#terms;
    const { cluster } = transport;
    if (cluster === undefined) throw new UnsupportedError('named services');
    const window = new Window(transport);
    this.address = Object.freeze({ service, cluster, instance });
    this.#topic = topicOf(this.address);
    this.#transport = transport;
    transport.intake.begin((message) => this.#arrive(message, window));
    if (!this.#leaving) await transport.subscribe([topicOf({ service })], {});
    // What was sent before the login would be from a guest.
    this.#outbox.attach(transport);
    this.conversations.attach(transport, this.#topic);
  }

  detach(transport: Transport): SkerryError | undefined {
    this.#transport = undefined;
    this.#outbox.detach();
    this.conversations.detach();
    if (transport.farewellCode !== SESSION_TAKEN_OVER) return undefined;
    const fault = `another client has taken over the id of ${this.#topic}, so this instance is logged out`;
    return new TakenOverError(`${fault}: give each login an instance id of its own`);
  }

  fail(error: SkerryError): void {
    if (this.#established && !this.#ending) this.#host.settings.onError(error);
    void this.end(error);
  }

  #arrive(message: Incoming, window: Window): void {
    if (this.#takeAnswer(message) || !isService(message.topic)) window.pass(message);
    else if (!this.#ending) this.#handlers.add(message, window);
  }

  /** False unless it is one of those that never wait for a handler. */
  #takeAnswer(message: Incoming): boolean {
    const notice = noticeIn(message);
    if (!notice) return this.conversations.take(message) || this.caller.takeReply(message, this.#topic);
    if (notice.type === 'logged-out') {
      this.fail(new LoggedOutError(`the broker has logged out ${this.#topic} (${notice.text}): see "skerry services"`));
    } else if (notice.type === 'undelivered' && !this.conversations.takeNotice(notice, message)) {
      this.caller.takeNotice(notice, message);
    }
    return true;
  }

  async #leave(): Promise<void> {
    const deadlineMs = performance.now() + this.#host.settings.timeoutMs;
    const leftMs = (): number => deadlineMs - performance.now();
    if (this.#established) this.#handlers.start();
    await this.conversations.leave(this.#transport ? LAST_SENDS_MS : 0);
    // A handler may be waiting for a reply to this address.
    await Promise.race([this.caller.pending.idle(), this.#handlers.idle(leftMs())]);
    // Each answer from the broker comes after the messages that the last acknowledgements have let through.
    for (let handled = -1; this.#established && !this.#ending; handled = this.#handlers.arrivals) {
      await this.#unsubscribe(leftMs());
      if (handled === this.#handlers.arrivals || !(await this.#handlers.idle(leftMs())) || leftMs() <= 0) break;
    }
    await this.end();
  }

  async #unsubscribe(timeoutMs: number): Promise<void> {
    let answered = !this.#transport;
    void this.#transport?.unsubscribe(topicOf({ service: this.#terms.service })).then(() => {
      answered = true;
      this.#changes.notify();
    });
    await this.#changes.until(() => answered, { timeoutMs });
  }

  async #disconnect(failure: SkerryError | undefined): Promise<void> {
    const error =
      failure ?? new IllegalStateError(`this instance of ${this.#terms.service} has logged out: log in again`);
    this.#handlers.clear();
    await Promise.all([this.conversations.close(), this.#outbox.close(failure ? 0 : LAST_SENDS_MS, error)]);
    this.caller.pending.failAll(error);
    await this.#line.close();
    this.#onClosed(failure);
  }
}
