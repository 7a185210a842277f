import { EventEmitter } from 'node:events';
import type { Socket } from 'node:net';
import type { WebSocket } from 'ws';
import type { Stream } from '../../wire/net/network.ts';

const NORMAL_CLOSURE = 1000;
const UNSUPPORTED_DATA = 1003;
/** The door sees a message only once it is whole. Of a client that it has not let in, no more than this is read. */
const STRANGER_BYTES = 2 * 2 ** 20;

/** A WebSocket's binary messages as one run of bytes, since packets need not align with frames [MQTT-6.0.0-2]. */
export class WebSocketStream extends EventEmitter implements Stream {
  #paused = false;
  #readLimitBytes = STRANGER_BYTES;
  #closed = false;

  constructor(
    private readonly webSocket: WebSocket,
    private readonly socket: Socket,
    faulted: (reason: string) => void,
  ) {
    super();
    const fail = (reason: string): void => {
      faulted(reason);
      this.end(UNSUPPORTED_DATA);
      this.#close();
    };
    webSocket.on('message', (bytes, binary) => {
      if (this.#closed) return;
      if (binary) this.emit('data', bytes);
      else fail('it sent text, and MQTT travels in binary frames'); // [MQTT-6.0.0-1]
    });
    webSocket.on('error', (error) => fail(error.message));
    webSocket.on('close', () => this.#close());
    socket.on('data', () => this.#regulate());
    socket.on('drain', () => this.emit('drain'));
  }

  get writableLength(): number {
    return this.webSocket.bufferedAmount;
  }

  write(bytes: Buffer): boolean {
    if (this.webSocket.readyState !== this.webSocket.OPEN) return false;
    this.webSocket.send(bytes);
    this.#readLimitBytes = Number.POSITIVE_INFINITY;
    this.#regulate();
    return !this.socket.writableNeedDrain;
  }

  /** The closing frame follows all that was written. */
  end(code = NORMAL_CLOSURE): void {
    this.#readLimitBytes = this.socket.bytesRead + STRANGER_BYTES;
    this.webSocket.close(code);
    this.resume();
  }

  destroy(): void {
    this.webSocket.terminate();
  }

  pause(): void {
    this.#paused = true;
    this.#regulate();
  }

  resume(): void {
    this.#paused = false;
    this.#regulate();
  }

  #regulate(): void {
    if (this.#paused || this.socket.bytesRead > this.#readLimitBytes) this.webSocket.pause();
    else if (this.webSocket.isPaused) this.webSocket.resume();
  }

  #close(): void {
    if (this.#closed) return;
    this.#closed = true;
    this.emit('close');
  }
}
