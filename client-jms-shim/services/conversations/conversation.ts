import { type Address, destinationOf } from '../../../topics/services.ts';
import { checkOptions, patienceOf } from '../../checks.ts';
import type { Patience } from '../../condition.ts';
import type { Context } from '../../context.ts';
import {
  BufferFullError,
  type ConversationAbortedError,
  IllegalStateError,
  MessageFormatError,
  TimeoutError,
} from '../../errors.ts';
import { decode } from '../../message/decode.ts';
import { encode } from '../../message/encode.ts';
import type { Body, Message, MessageHeaders } from '../../message/message.ts';
import type { Publication } from '../../mqtt/publication.ts';
import { ArrivedTopic } from '../../topic.ts';
import type { Channel } from './channel.ts';
import { fragmentsOf } from './fragments.ts';
import type { Content } from './frames.ts';

const SEND_OPTIONS = ['properties', 'jmsType', 'contentType'] as const;

export type ConversationSendOptions = Pick<MessageHeaders, (typeof SEND_OPTIONS)[number]>;

/** One end of an exchange between two instances. Messages arrive whole, once and in order, or it is aborted. */
export class Conversation implements AsyncIterable<Message> {
  /** Its id at this end, and at the other. */
  readonly id: string;
  readonly peerId: string;
  readonly peer: Address;
  /** Resolves when it is over: with the error, if it was aborted. */
  readonly closed: Promise<ConversationAbortedError | undefined>;
  readonly #channel: Channel;
  readonly #context: Pick<Context, 'settings' | 'identity'>;
  /** Resolves when the last message that was given to `send` has left, or to false if it never will. */
  #lastLeft = Promise.resolve(true);
  #unsentBytes = 0;
  #ending: Promise<void> | undefined;

  constructor(channel: Channel, context: Pick<Context, 'settings' | 'identity'>) {
    this.id = channel.id;
    this.peerId = channel.peerId as string;
    this.peer = destinationOf(channel.peer) as Address;
    this.closed = channel.closed;
    this.#channel = channel;
    this.#context = context;
  }

  /** For the end that was called: accepts the conversation, so that the other's `begin` resolves. */
  confirm(): void {
    if (this.#channel.state === 'called') this.#channel.confirm();
  }

  /** Continues with a message. Resolves when the broker has all of it, so it waits while the peer is not reading. */
  async send(body: Body, options: ConversationSendOptions = {}): Promise<void> {
    checkOptions('send', options, SEND_OPTIONS);
    const channel = this.#channel;
    if (channel.state !== 'open' || this.#ending) throw channel.obstacle;
    const { publication, bytes } = this.#encode(body, options);
    const { post, peerLimits } = channel;
    const fragments = fragmentsOf(publication, Math.min(post.packetBytes, peerLimits.packetBytes), post.topic);
    this.#unsentBytes += bytes;
    const left = this.#lastLeft.then(() => this.#sendAll(fragments));
    this.#lastLeft = left.then(Boolean, () => false);
    try {
      const { taken } = await left;
      if (await taken) return;
      await channel.closed;
      throw channel.obstacle;
    } finally {
      this.#unsentBytes -= bytes;
    }
  }

  /**
   * The next message, or `undefined` after the end. After an abort, it gives what had arrived, and then rejects.
   * A number is `timeoutMs`.
   */
  async receive(options: number | Patience = {}): Promise<Message | undefined> {
    const { timeoutMs, signal } = patienceOf(options);
    const channel = this.#channel;
    if (channel.state === 'called') throw channel.obstacle;
    const deadlineMs = performance.now() + timeoutMs;
    const isReady = (): boolean => channel.reassembly.hasUnread || channel.state === 'closed';
    while (await channel.changes.until(isReady, { timeoutMs: deadlineMs - performance.now(), signal })) {
      const message = channel.read();
      if (message) return decode(message);
      if (channel.failure) throw channel.failure;
      if (channel.state === 'closed') return undefined;
    }
    signal?.throwIfAborted();
    throw new TimeoutError(`${channel.peer} said nothing in ${timeoutMs} ms: receive again, or abort the conversation`);
  }

  /** Leaving the loop does not end the conversation. */
  async *[Symbol.asyncIterator](): AsyncGenerator<Message, void> {
    for (let message = await this.receive(); message; message = await this.receive()) yield message;
  }

  /** Ends it in both directions. Resolves when the other end has all that was sent before. */
  async end(): Promise<void> {
    if (this.#channel.state === 'called') {
      throw new IllegalStateError('the conversation is not confirmed: abort it instead');
    }
    this.#ending ??= this.#end();
    return this.#ending;
  }

  /** Drops what has not been sent. The other end gets the first 256 bytes of the reason. */
  abort(reason = 'no reason was given'): void {
    this.#channel.abort(String(reason));
  }

  #encode(body: Body, { properties, jmsType, contentType }: ConversationSendOptions) {
    const { identity, settings } = this.#context;
    const { peer, peerLimits } = this.#channel;
    const headers = { properties, jmsType, contentType, replyTo: null, correlationId: '' };
    const { what, bytes, ...outgoing } = encode(body, ArrivedTopic.of(peer), headers, identity.newMessageId());
    const publication = outgoing.publication({ atMs: 0, delaysFromMs: 0 }) as Publication;
    if (publication.payload.length > peerLimits.messageBytes) {
      const fault = `${what} has ${publication.payload.length} bytes, and the other end takes ${peerLimits.messageBytes}`;
      throw new MessageFormatError(`${fault}: split it, or raise maxMessageBytes there`);
    }
    // A message that is larger than the buffer may still travel alone.
    if (this.#unsentBytes > 0 && this.#unsentBytes + bytes > settings.sendBufferBytes) {
      const fault = `${what} does not fit the conversation's send buffer of ${settings.sendBufferBytes} bytes`;
      throw new BufferFullError(`${fault}: await the earlier sends, or raise sendBufferBytes`);
    }
    return { publication, bytes };
  }

  /** Resolves when the last fragment has left, so that the next message need not wait for the broker's answer. */
  async #sendAll(fragments: Iterable<Content>): Promise<{ taken: Promise<boolean> }> {
    const channel = this.#channel;
    let taken!: Promise<boolean>;
    for (const fragment of fragments) {
      await channel.changes.until(() => channel.hasCredit || channel.state !== 'open');
      let sent = false;
      await channel.post.inTurn(() => {
        sent = channel.state === 'open';
        if (sent) taken = channel.send('continue', fragment);
      });
      if (!sent) throw channel.obstacle;
    }
    return { taken };
  }

  async #end(): Promise<void> {
    const channel = this.#channel;
    const { timeoutMs } = this.#context.settings;
    const allLeft = await this.#lastLeft;
    if (channel.state === 'open') channel.end();
    const answered = await channel.changes.until(() => channel.state === 'closed', { timeoutMs });
    if (!answered) channel.abort(`its end was not answered in ${timeoutMs} ms`);
    if (channel.failure) throw channel.failure;
    if (allLeft) return;
    throw new IllegalStateError(`${channel.peer} ended the conversation before all was sent: agree on which end does`);
  }
}
