import type { Presence } from '../../../topics/services.ts';
import { ignore } from '../../../wire/ignore.ts';
import { Condition } from '../../condition.ts';
import { ConversationAbortedError, IllegalStateError, NoRespondersError, type SkerryError } from '../../errors.ts';
import type { Publication } from '../../mqtt/publication.ts';
import type { PresenceWatch } from '../watches.ts';
import type { Content, Frame, Kind, Limits } from './frames.ts';
import { limitsIn, reasonContent, textContent, WINDOW_FRAMES, writeFrame } from './frames.ts';
import type { Post } from './post.ts';
import { type Budget, Reassembly } from './reassembly.ts';

/** The news that an end has gone may overtake its last frame, which would say more. */
const LAST_FRAME_MS = 250;

/** `calling` has sent `begin`, `called` has received it, and `ending` has sent `end`. */
export type State = 'calling' | 'called' | 'open' | 'ending' | 'closed';

/**
 * One end of a conversation, as a state machine. Presence only prompts a probe, since a list may be ahead of the frames
 * or behind them. The verdict is the broker's, which finds nobody there, or the peer's, which knows no such conversation.
 */
export class Channel {
  readonly id: string;
  readonly post: Post;
  readonly reassembly: Reassembly;
  readonly changes = new Condition();
  readonly closed: Promise<ConversationAbortedError | undefined>;
  state: State = 'calling';
  /** Until `confirm`, the topic that was called. */
  peer: string;
  peerId: string | undefined;
  peerLimits!: Limits;
  failure: ConversationAbortedError | undefined;
  readonly #messageBytes: number;
  #onClosed!: (failure: ConversationAbortedError | undefined) => void;
  #watch: PresenceWatch | undefined;
  /** When the peer logged in, by the last list. */
  #since: number | undefined;
  #framesOut = 0;
  #framesIn = 0;
  #fragmentsOut = 0;
  #credited = 0;
  #heard = true;
  #verdict: NodeJS.Timeout | undefined;

  constructor(id: string, peer: string, post: Post, budget: Budget) {
    this.id = id;
    this.peer = peer;
    this.post = post;
    this.reassembly = new Reassembly(budget);
    this.#messageBytes = budget.messageBytes;
    this.closed = new Promise((resolve) => {
      this.#onClosed = resolve;
    });
  }

  get hasCredit(): boolean {
    return this.#fragmentsOut - this.#credited < WINDOW_FRAMES;
  }

  get peerIsListed(): boolean {
    return this.#since !== undefined;
  }

  /** Why nothing can be sent, once it is not open. */
  get obstacle(): SkerryError {
    const cure = this.state === 'called' ? 'is not confirmed: confirm it first' : 'has ended: begin another';
    return this.failure ?? new IllegalStateError(`the conversation with ${this.peer} ${cure}`);
  }

  /** The channel closes the watch. */
  follow(watch: PresenceWatch): void {
    this.#watch = watch;
    if (this.state === 'closed') watch.close();
  }

  look(instances: readonly Presence[]): void {
    const since = instances.find(({ address }) => address === this.peer)?.since;
    if (since === this.#since) return;
    this.#since = since;
    this.#probe();
    this.changes.notify();
  }

  /** Called at intervals. A peer that has aborted behind a cut could not say so, and no list need show it. */
  tick(): void {
    if (!this.#heard) this.#probe();
    this.#heard = false;
  }

  begin(timeoutMs: number): void {
    const { payload } = this.#limits();
    void this.send('begin', { payload, properties: { messageExpiryInterval: Math.ceil(timeoutMs / 1000) } });
  }

  called(begin: Frame): void {
    this.#meet(begin);
    this.state = 'called';
  }

  confirm(): void {
    this.state = 'open';
    void this.send('confirm', this.#limits());
    this.changes.notify();
  }

  end(): void {
    this.state = 'ending';
    void this.send('end');
  }

  /** Resolves to false if the frame was not taken, and the conversation is about to be aborted. */
  async send(kind: Kind, content = textContent()): Promise<boolean> {
    if (kind === 'continue') this.#fragmentsOut++;
    try {
      await this.post.send(this.#frame(kind, this.#framesOut++, content));
      return true;
    } catch (error) {
      const cause = error as SkerryError;
      this.undeliverable(cause, cause instanceof NoRespondersError ? `${this.peer} has gone offline` : cause.message);
      return false;
    }
  }

  /** For a frame from the peer, or a first answer to `begin`. */
  take(frame: Frame): void {
    const { kind, number = -1, publication } = frame;
    this.#heard = true;
    if (kind === 'abort') this.#close(this.#aborted(publication.payload.toString()));
    else if (number !== this.#framesIn) {
      if (number > this.#framesIn || number < 0) this.abort(`frame ${this.#framesIn} is missing`);
    } else if (this.state === 'calling' && kind === 'confirm') this.#confirmed(frame);
    else if (this.state === 'open' || this.state === 'ending') this.#takeInTurn(frame);
    else this.abort('a frame came before the confirmation');
  }

  /** The next whole message. */
  read(): Publication | undefined {
    const message = this.reassembly.take();
    this.#giveCredit();
    return message;
  }

  undeliverable(cause: SkerryError, reason: string): void {
    if (this.state === 'closed') return;
    if (this.state === 'calling') this.abort(reason, cause);
    else this.#verdict ??= setTimeout(() => this.abort(reason, cause), LAST_FRAME_MS);
  }

  abort(reason: string, cause?: unknown): void {
    if (this.state === 'closed') return;
    // One that is still calling answers the confirmation, if that ever comes, as for any unknown conversation.
    if (this.peerId !== undefined) this.post.send(this.#frame('abort', undefined, reasonContent(reason))).catch(ignore);
    this.#close(this.#aborted(reason, cause));
  }

  #confirmed(confirm: Frame): void {
    this.#meet(confirm);
    this.look(this.#watch?.instances ?? []);
    this.state = 'open';
    // The list may already show the successor of the instance that confirmed.
    this.#probe();
    this.changes.notify();
  }

  #takeInTurn({ kind, publication }: Frame): void {
    this.#framesIn++;
    if (kind === 'continue') {
      const fault = this.reassembly.add(publication);
      if (fault) this.abort(fault);
      this.#giveCredit();
    } else if (kind === 'credit') {
      this.#credited = Math.max(this.#credited, Number(publication.payload.toString()) || 0);
    } else if (kind === 'end' || kind === 'ended') {
      if (kind === 'end') void this.send('ended');
      this.#close(undefined);
    }
    this.changes.notify();
  }

  #meet(frame: Frame): void {
    this.peer = frame.peer;
    this.peerId = frame.from;
    this.peerLimits = limitsIn(frame);
    this.#framesIn = 1;
  }

  #giveCredit(): void {
    const count = this.state === 'open' ? this.reassembly.credit() : undefined;
    if (count !== undefined) void this.send('credit', textContent(String(count)));
  }

  #probe(): void {
    if (this.state === 'open' || this.state === 'ending') void this.send('probe');
  }

  #limits(): Content {
    const limits: Limits = { packetBytes: this.post.packetBytes, messageBytes: this.#messageBytes };
    return textContent(JSON.stringify(limits));
  }

  #frame(kind: Kind, number: number | undefined, content: Content): Publication {
    return writeFrame({ kind, number, peer: this.peer, from: this.id, to: this.peerId }, content);
  }

  #aborted(reason: string, cause?: unknown): ConversationAbortedError {
    const text = `the conversation with ${this.peer} was aborted (${reason}): begin another`;
    return new ConversationAbortedError(text, reason, cause === undefined ? undefined : { cause });
  }

  #close(failure: ConversationAbortedError | undefined): void {
    this.state = 'closed';
    this.failure = failure;
    clearTimeout(this.#verdict);
    this.#watch?.close();
    this.reassembly.close();
    this.changes.notify();
    this.#onClosed(failure);
  }
}
