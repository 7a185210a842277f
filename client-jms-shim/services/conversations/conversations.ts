import { destinationOf, EVERYWHERE, GUEST, type Undelivered } from '../../../topics/services.ts';
import { ignore } from '../../../wire/ignore.ts';
import { inRange, LONGEST_TIMER_MS } from '../../checks.ts';
import type { Patience } from '../../condition.ts';
import type { Context } from '../../context.ts';
import {
  BufferFullError,
  IllegalStateError,
  InvalidDestinationError,
  RefusedError,
  TimeoutError,
} from '../../errors.ts';
import { newTag } from '../../identity.ts';
import { listenerError } from '../../listener-error.ts';
import { correlationOf, type Publication } from '../../mqtt/publication.ts';
import type { Transport } from '../../mqtt/transport.ts';
import { senderOf } from '../addresses.ts';
import { undelivered } from '../notices.ts';
import type { ConversationHandler, Terms } from '../terms.ts';
import { Watches } from '../watches.ts';
import { Channel } from './channel.ts';
import { Conversation } from './conversation.ts';
import { type Frame, isId, readFrame, reasonContent, writeFrame } from './frames.ts';
import { Post } from './post.ts';
import type { Budget } from './reassembly.ts';

const MAX_CONVERSATIONS = 10_000;
const PROBE_INTERVAL_MS = 5000;

/** The conversations of one instance: it begins them, answers those that others begin, and gives each its frames. */
export class Conversations {
  readonly #terms: Terms;
  readonly #context: Context;
  readonly #post: Post;
  readonly #watches: Watches;
  readonly #budget: Budget;
  /** Every id begins with it, so a notice about a conversation that is over is still known as one. */
  readonly #prefix = newTag();
  readonly #channels = new Map<string | undefined, Channel>();
  /** The `begin` of each that another has begun, in case it comes twice. */
  readonly #calls = new Set<string>();
  #ticker: NodeJS.Timeout | undefined;
  #leaving = false;

  constructor(terms: Terms, context: Context) {
    this.#terms = terms;
    this.#context = context;
    this.#post = new Post(context.settings);
    this.#watches = new Watches(context.settings);
    this.#budget = {
      messageBytes: terms.maxMessageBytes,
      totalBytes: context.settings.unacknowledgedBytes,
      heldBytes: 0,
    };
  }

  async begin(
    topic: string,
    { timeoutMs = this.#context.settings.timeoutMs, signal }: Patience,
  ): Promise<Conversation> {
    const service = this.#checkBegin(topic);
    inRange('timeoutMs', timeoutMs, 1, LONGEST_TIMER_MS);
    signal?.throwIfAborted();
    const channel = this.#open(topic);
    void this.#follow(channel, service).then(() => channel.state === 'calling' && channel.begin(timeoutMs));
    await channel.changes.until(() => channel.state !== 'calling', { timeoutMs, signal });
    if (channel.peerId !== undefined) return new Conversation(channel, this.#context);
    if (channel.failure) throw channel.failure.cause ?? channel.failure;
    channel.abort('the caller has given up');
    signal?.throwIfAborted();
    const fault = `a conversation with ${topic} was not confirmed in ${timeoutMs} ms`;
    throw new TimeoutError(`${fault}: check that the service holds conversations, or raise timeoutMs`);
  }

  /** False if it is neither a frame nor a list of instances. */
  take(message: Publication): boolean {
    const frame = readFrame(message);
    if (!frame) return this.#watches.take(message);
    if (!isId(frame.from)) return true;
    const channel = this.#channels.get(frame.to);
    if (frame.kind === 'begin') this.#answer(frame);
    else if (channel && isFor(channel, frame)) channel.take(frame);
    else if (frame.kind !== 'abort' && frame.kind !== 'ended') this.#refuse(frame, 'the other end no longer has it');
    return true;
  }

  /** False if it is not about a frame. */
  takeNotice(notice: Undelivered, message: Publication): boolean {
    const id = correlationOf(message);
    this.#channels.get(id)?.undeliverable(undelivered(notice), notice.text);
    return id?.startsWith(this.#prefix) === true;
  }

  attach(transport: Transport, topic: string): void {
    this.#post.attach(transport, topic);
    this.#watches.attach(transport);
    if (this.#leaving) return;
    this.#ticker = setInterval(() => {
      for (const channel of this.#channels.values()) channel.tick();
    }, PROBE_INTERVAL_MS).unref();
  }

  /** Frames may have been lost, and the peers see this instance go. */
  detach(): void {
    clearInterval(this.#ticker);
    this.#post.detach();
    this.#watches.detach();
    this.#abortAll(`${this.#post.topic} lost the connection to its broker`);
  }

  /** Aborts them all, takes no more, and gives the broker this long to take the last frames. */
  leave(graceMs: number): Promise<void> {
    this.#leaving = true;
    clearInterval(this.#ticker);
    this.#abortAll(`${this.#post.topic} has logged out`);
    return this.#post.flush(graceMs);
  }

  async close(): Promise<void> {
    await this.leave(0);
    this.#watches.close();
    await this.#post.close(this.#loggedOut());
  }

  get #isFull(): boolean {
    return this.#channels.size >= MAX_CONVERSATIONS;
  }

  /** Gives the name of the service. */
  #checkBegin(topic: string): string {
    const { service = GUEST, cluster } = destinationOf(topic) ?? {};
    if (service === GUEST || cluster === EVERYWHERE) {
      throw new InvalidDestinationError(`${topic} is not one instance of a service: begin a conversation with one`);
    }
    if (this.#leaving) throw this.#loggedOut();
    if (!this.#isFull) return service;
    throw new BufferFullError(`${this.#post.topic} holds ${MAX_CONVERSATIONS} conversations: end some first`);
  }

  #answer(begin: Frame): void {
    const { onConversation } = this.#terms;
    const { topic } = this.#post;
    const call = `${begin.from} ${begin.peer}`;
    if (this.#calls.has(call)) return;
    if (!onConversation) this.#refuse(begin, `${topic} takes no conversations`);
    else if (senderOf(begin.publication).service === GUEST) this.#refuse(begin, 'a guest must log in to hold one');
    else if (this.#leaving) this.#refuse(begin, `${topic} has logged out`);
    else if (this.#isFull) this.#refuse(begin, `${topic} holds all the conversations that it may`);
    else {
      const channel = this.#open(begin.peer);
      channel.called(begin);
      this.#calls.add(call);
      void channel.closed.then(() => this.#calls.delete(call));
      void this.#abortUnlessConfirmed(channel, begin);
      void this.#offer(channel, senderOf(begin.publication).service, onConversation);
    }
  }

  async #abortUnlessConfirmed(channel: Channel, { publication }: Frame): Promise<void> {
    // The broker rounds what is left of the caller's patience to the second.
    const lifeMs = ((publication.properties.messageExpiryInterval ?? Infinity) + 1) * 1000;
    const timeoutMs = Math.min(lifeMs, this.#context.settings.timeoutMs);
    if (!(await channel.changes.until(() => channel.state !== 'called', { timeoutMs }))) {
      channel.abort(`it was not confirmed in ${timeoutMs} ms`);
    }
  }

  async #offer(channel: Channel, service: string, onConversation: ConversationHandler): Promise<void> {
    const { onError } = this.#context.settings;
    await this.#follow(channel, service);
    if (channel.failure?.cause instanceof RefusedError) onError(channel.failure.cause);
    // Until this broker lists the caller, it has no way back to it.
    await channel.changes.until(() => channel.peerIsListed || channel.state === 'closed');
    if (channel.state === 'closed') return;
    try {
      await onConversation(new Conversation(channel, this.#context));
      if (channel.state === 'called') channel.abort('its handler did not confirm it');
    } catch (cause) {
      if (cause !== undefined && cause === channel.failure) return;
      channel.abort('its handler failed', cause);
      onError(
        listenerError(`the conversation handler of ${this.#terms.service}`, cause, 'so its conversation is over'),
      );
    }
  }

  async #follow(channel: Channel, service: string): Promise<void> {
    try {
      channel.follow(await this.#watches.open(service, (instances) => channel.look(instances)));
    } catch (error) {
      channel.abort((error as Error).message, error);
    }
  }

  #open(peer: string): Channel {
    const channel = new Channel(this.#newId(), peer, this.#post, this.#budget);
    this.#channels.set(channel.id, channel);
    void channel.closed.then(() => this.#channels.delete(channel.id));
    return channel;
  }

  #refuse({ peer, from }: Frame, reason: string): void {
    const head = { kind: 'abort', peer, from: this.#newId(), to: from, number: undefined } as const;
    if (destinationOf(peer)) this.#post.send(writeFrame(head, reasonContent(reason))).catch(ignore);
  }

  #abortAll(reason: string): void {
    for (const channel of this.#channels.values()) channel.abort(reason);
  }

  /** Whoever could guess one could confirm a conversation that was begun with another. */
  #newId(): string {
    return this.#prefix + newTag();
  }

  #loggedOut(): IllegalStateError {
    return new IllegalStateError(`${this.#post.topic} has logged out: log in again`);
  }
}

/** An abort may come from a successor of the peer, which has an id of its own. */
function isFor({ state, peer, peerId }: Channel, frame: Frame): boolean {
  if (state === 'calling') return destinationOf(frame.peer) !== undefined;
  return state !== 'closed' && frame.peer === peer && (frame.from === peerId || frame.kind === 'abort');
}
