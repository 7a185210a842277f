import { BufferFullError, type SkerryError } from './errors.ts';
import type { Message } from './message.ts';
import type { Settings } from './options.ts';
import { bufferedBytes, decode, type Publication } from './publication.ts';
import type { Topic } from './topic.ts';
import { RECEIVE_MAXIMUM } from './transport.ts';

/** One consumer's unread messages. */
export class Inbox {
  readonly topic: Topic;
  droppedMessages = 0;
  closed = false;
  /** Why the inbox closed, unless its user closed it. */
  failure: SkerryError | undefined;
  readonly #settings: Settings;
  readonly #onRoom: () => void;
  readonly #unread: { message: Message; bytes: number }[] = [];
  readonly #takers = new Set<(message?: Message) => void>();
  #bytes = 0;
  #acceptedWhileFull = 0;
  // A slow consumer hovers at its limit, so each of these is said once until it has caught up.
  #reportedFull = false;
  #reportedDrop = false;

  constructor(topic: Topic, settings: Settings, onRoom: () => void) {
    this.topic = topic;
    this.#settings = settings;
    this.#onRoom = onRoom;
  }

  get full(): boolean {
    return this.#bytes >= this.#settings.receiveBufferBytes;
  }

  put(publication: Publication, qos: number): void {
    // Held acknowledgements stop QoS 1 within one window. Nothing stops QoS 0, and each reconnection opens a new window.
    if (this.full && (qos === 0 || ++this.#acceptedWhileFull > RECEIVE_MAXIMUM)) {
      this.#drop();
      return;
    }
    const message = decode(publication, this.topic);
    const [taker] = this.#takers;
    if (taker) {
      taker(message);
      return;
    }
    const bytes = bufferedBytes(publication);
    this.#unread.push({ message, bytes });
    this.#bytes += bytes;
    if (this.full && !this.#reportedFull) {
      this.#reportedFull = true;
      this.#settings.onStatus({ type: 'slow-consumer', topic: this.topic });
    }
  }

  poll(): Message | undefined {
    const next = this.#unread.shift();
    if (!next) return undefined;
    const wasFull = this.full;
    this.#bytes -= next.bytes;
    if (this.#bytes === 0) this.#reportedFull = this.#reportedDrop = false;
    if (wasFull && !this.full) {
      this.#acceptedWhileFull = 0;
      this.#onRoom();
    }
    return next.message;
  }

  /** The next message, or none on a timeout, an abort or the close. */
  async take(timeoutMs: number, signal?: AbortSignal): Promise<Message | undefined> {
    if (this.closed || signal?.aborted) return undefined;
    return (
      this.poll() ??
      new Promise((resolve) => {
        const giveUp = (): void => taker();
        const timer = timeoutMs === Infinity ? undefined : setTimeout(giveUp, timeoutMs);
        const taker = (message?: Message): void => {
          clearTimeout(timer);
          signal?.removeEventListener('abort', giveUp);
          this.#takers.delete(taker);
          resolve(message);
        };
        signal?.addEventListener('abort', giveUp);
        this.#takers.add(taker);
      })
    );
  }

  close(failure?: SkerryError): void {
    if (this.closed) return;
    this.closed = true;
    this.failure = failure;
    this.#unread.length = 0;
    this.#bytes = 0;
    for (const taker of this.#takers) taker();
    this.#onRoom();
  }

  #drop(): void {
    this.droppedMessages++;
    if (this.#reportedDrop) return;
    this.#reportedDrop = true;
    const fault = `a consumer of ${this.topic} has ${this.#bytes} unread bytes and is dropping messages`;
    this.#settings.onError(new BufferFullError(`${fault}: read faster, close it, or raise receiveBufferBytes`));
  }
}
