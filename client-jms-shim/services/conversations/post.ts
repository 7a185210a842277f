import { Condition } from '../../condition.ts';
import type { SkerryError } from '../../errors.ts';
import { bufferedBytes, type Publication } from '../../mqtt/publication.ts';
import type { Transport } from '../../mqtt/transport.ts';
import type { Settings } from '../../options.ts';
import { Outbox } from '../../sending/outbox.ts';
import { nobodyAt } from '../notices.ts';

/** Small enough for the frames of other conversations to pass between those of a large message. */
const LARGEST_PACKET_BYTES = 32 * 2 ** 10;
/** Fragments leave while less than this is unacknowledged. The rest of the buffer is for the other frames. */
const FRAGMENTS_BYTES = 2 ** 20;
const BUFFER_BYTES = 32 * 2 ** 20;

/** Sends the frames of an instance's conversations, which take turns. The application's sends cannot crowd them out. */
export class Post {
  /** The instance's own address. */
  topic = '';
  packetBytes = LARGEST_PACKET_BYTES;
  readonly #outbox: Outbox;
  readonly #answers = new Condition();
  #bytes = 0;
  #lastTurn: Promise<unknown> = Promise.resolve();

  constructor(settings: Settings) {
    this.#outbox = new Outbox({ ...settings, sendBufferBytes: BUFFER_BYTES });
  }

  /** Resolves when the broker has taken it. */
  async send(frame: Publication): Promise<void> {
    const bytes = bufferedBytes(frame);
    const what = `a frame to ${frame.topic}`;
    this.#bytes += bytes;
    try {
      const outcome = await this.#outbox.send({
        what,
        bytes,
        extension: undefined,
        delayed: false,
        ordered: false,
        publication: () => frame,
      });
      if (outcome === 'unheard') throw nobodyAt(frame.topic);
    } finally {
      this.#bytes -= bytes;
      this.#answers.notify();
    }
  }

  /** Runs `sendFragment`, which must not throw, when there is room and those that asked before have had their turn. */
  inTurn(sendFragment: () => void): Promise<void> {
    const turn = this.#lastTurn.then(() => this.#answers.until(() => this.#bytes < FRAGMENTS_BYTES)).then(sendFragment);
    this.#lastTurn = turn;
    return turn;
  }

  attach(transport: Transport, topic: string): void {
    this.topic = topic;
    this.packetBytes = Math.min(transport.maxPacketBytes, LARGEST_PACKET_BYTES);
    this.#outbox.attach(transport);
  }

  detach(): void {
    this.#outbox.detach();
  }

  /** Gives the frames that are under way this long to be acknowledged. */
  async flush(timeoutMs: number): Promise<void> {
    await this.#answers.until(() => this.#bytes === 0, { timeoutMs });
  }

  close(error: SkerryError): Promise<void> {
    return this.#outbox.close(0, error);
  }
}
