import type { Stream } from '../../../wire/net/network.ts';
import type { Context } from '../../context.ts';
import { PacketSplitter } from './packet-splitter.ts';
import { SocketWriter } from './socket-writer.ts';
import type { Turnstile } from './turnstile.ts';

const MAX_CONNECT_BYTES = 2 ** 20;

export type SocketContext = Pick<Context, 'clock' | 'wheel' | 'counters'>;

export interface SocketHandler {
  /** More bytes are in the splitter. */
  read(): void;
  /** There may be room to write. */
  drained(): void;
  closed(): void;
}

/** A client's stream, which passes from its arrival to whatever serves it. */
export class ClientSocket {
  readonly splitter = new PacketSplitter(MAX_CONNECT_BYTES);
  readonly writer: SocketWriter;
  /** The client has left. What it sent before still counts. */
  gone = false;
  /** False once another counts its bytes. */
  metered = true;
  #ended = false;

  constructor(
    context: SocketContext,
    turnstile: Turnstile,
    readonly stream: Stream,
    public handler: SocketHandler,
  ) {
    const drained = (): void => this.handler.drained();
    this.writer = new SocketWriter(context, stream, drained);
    stream.on('data', (bytes) => {
      if (this.#ended) return;
      if (this.metered) context.counters.bytesReceived += bytes.length;
      this.splitter.push(bytes);
      this.handler.read();
    });
    stream.on('drain', drained);
    stream.on('close', () => {
      this.gone = true;
      turnstile.pass(() => this.handler.closed());
    });
  }

  /** Sends what has been written. Reading goes on, so that the client's close is seen. */
  end(): void {
    this.#ended = true;
    if (this.gone) return;
    this.writer.end();
    this.stream.resume();
  }
}
