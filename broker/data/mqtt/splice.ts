import type { Stream } from '../../../wire/net/network.ts';
import type { ClientSocket, SocketHandler } from './client-socket.ts';

const UNSENT_BYTES = 2 ** 20;

/** Joins a client to a pipe, at whose far end is the member that holds its session, or a lane's thread. */
export class Splice implements SocketHandler {
  #open = true;

  constructor(
    private readonly socket: ClientSocket,
    private readonly pipe: Stream,
    private readonly ended: () => void,
  ) {
    const { stream } = socket;
    socket.handler = this;
    pipe.on('data', (bytes) => {
      if (this.#open && !stream.write(bytes) && stream.writableLength > UNSENT_BYTES) pipe.pause();
    });
    pipe.on('drain', () => stream.resume());
    pipe.on('close', () => this.close());
    stream.resume();
    this.read();
    if (socket.gone) this.closed();
  }

  read(): void {
    const bytes = this.socket.splitter.takeRest();
    if (bytes.length > 0 && !this.pipe.write(bytes)) this.socket.stream.pause();
  }

  drained(): void {
    this.pipe.resume();
  }

  closed(): void {
    this.#open = false;
    this.pipe.resume();
    this.pipe.end();
  }

  close(): void {
    this.#open = false;
    this.pipe.destroy();
    this.socket.end();
    this.ended();
  }
}
