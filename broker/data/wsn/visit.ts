import type { IncomingMessage, OutgoingHttpHeaders, ServerResponse } from 'node:http';
import { Refusal, readBody } from '../../../wire/http/api.ts';
import { formatEndpoint, isLoopback, plainAddress } from '../../../wire/net/address.ts';
import { type Markup, mediaType, quote } from '../../../wire/xml/index.ts';
import type { Context } from '../../context.ts';
import { type BrokerSettings, isPublished } from '../../settings.ts';
import { writeReplyHeaders } from './soap/addressing.ts';
import type { Manner } from './soap/client.ts';
import { CONTENT_TYPES, type Version, writeEnvelope } from './soap/envelope.ts';
import { actionOf, type Fault, statusOf, writeFault } from './soap/fault.ts';
import { OPERATIONS, type OperationName, responseAction } from './soap/operations.ts';
import type { SoapRequest } from './soap/request.ts';

/** No HTML form can send these, and no page of another origin without asking first. */
const XML_TYPES = ['text/xml', 'application/soap+xml', 'application/xml'];
const HOST = /^([\w.-]{1,253}|\[[\da-f:.]{2,45}\])(:\d{1,5})?$/i;
const STALLED_READER_MS = 30_000;
const MAX_HELD_BYTES = 128 * 2 ** 20;
/** A visit may hold this much whatever the others do. */
const FREE_BYTES = 64 * 2 ** 10;

/** The bytes of all requests and responses that are under way. */
export interface Load {
  bytes: number;
}

/** One HTTP request at the door, and its answer. */
export class Visit {
  /** What is known of the envelope so far. */
  soap: SoapRequest = {};
  readonly base: string;
  readonly #fromLoopback: boolean;
  #heldBytes = 0;

  constructor(
    private readonly context: Context,
    private readonly settings: BrokerSettings,
    private readonly load: Load,
    readonly request: IncomingMessage,
    private readonly response: ServerResponse,
  ) {
    const { headers, socket } = request;
    const reached = formatEndpoint({ host: plainAddress(socket.localAddress ?? ''), port: socket.localPort ?? 0 });
    this.base = `http://${HOST.test(headers.host ?? '') ? headers.host : reached}`;
    const isProxied = isPublished(settings) || 'forwarded' in headers || 'x-forwarded-for' in headers;
    this.#fromLoopback = isLoopback(socket.remoteAddress ?? '') && !isProxied;
  }

  get version(): Version {
    return this.soap.version ?? (this.#type?.essence === 'application/soap+xml' ? 'soap12' : 'soap11');
  }

  get manner(): Manner {
    const action = this.version === 'soap11' ? this.request.headers.soapaction : this.#type?.params.get('action');
    const requester = this.#fromLoopback ? 'loopback' : 'remote';
    return { version: this.version, namesAction: /[^"\s]/.test(String(action ?? '')), requester };
  }

  async readBody(): Promise<Buffer> {
    const encoding = this.request.headers['content-encoding'] ?? 'identity';
    if (!XML_TYPES.includes(this.#type?.essence ?? '')) {
      throw new Refusal(415, 'send SOAP 1.1 with Content-Type: text/xml, or SOAP 1.2 with application/soap+xml');
    }
    if (encoding.toLowerCase() !== 'identity') {
      const message = `the Content-Encoding ${quote(encoding)} is not supported: send the body uncompressed`;
      throw new Refusal(415, message, { 'accept-encoding': 'identity' });
    }
    const cure = "send less at a time, or raise the broker's --wsn-max-request-bytes";
    const body = await readBody(this.request, this.settings.wsnMaxRequestBytes, cure, (bytes) => this.#hold(bytes));
    this.context.counters.bytesReceived += body.length;
    return body;
  }

  /** Answers the operation, and says whether all of the answer has been handed to the client's connection. */
  async reply(body: Markup): Promise<boolean> {
    const { addressing, operation } = this.soap;
    const action = responseAction(operation as OperationName, addressing?.action);
    const headers = addressing && writeReplyHeaders(addressing, action, addressing.replyTo);
    const envelope = writeEnvelope(this.version, headers, body);
    const refusal = this.#hold(envelope.length);
    // A short answer confirms what has been done already, however large its request was.
    if (refusal && body.toString().length > FREE_BYTES / 2) throw refusal;
    return this.send(200, { 'content-type': CONTENT_TYPES[this.version] }, envelope);
  }

  async fail(given: Fault): Promise<void> {
    const { addressing, operation } = this.soap;
    const fault = { ...given, detail: given.detail ?? (operation && OPERATIONS[operation].general) };
    const { headers, body } = writeFault(this.version, fault, this.context.clock.wallMs());
    const related =
      addressing && writeReplyHeaders(addressing, actionOf(fault), addressing.faultTo ?? addressing.replyTo);
    const envelope = writeEnvelope(this.version, [related, headers], body);
    await this.send(
      statusOf(this.version, fault),
      { 'content-type': CONTENT_TYPES[this.version], ...fault.headers },
      envelope,
    );
  }

  send(status: number, headers: OutgoingHttpHeaders = {}, body: Buffer = Buffer.alloc(0)): Promise<boolean> {
    const { response } = this;
    const { socket } = this.request;
    if (response.headersSent || !socket.writable) return Promise.resolve(false);
    this.context.counters.bytesSent += body.length;
    return new Promise((resolve) => {
      const settle = (): void => {
        socket.off('close', settle);
        // A response also finishes when its connection breaks.
        resolve(!socket.destroyed && !socket.errored);
      };
      socket.once('close', settle);
      response.prependOnceListener('finish', settle).setTimeout(STALLED_READER_MS, () => socket.destroy());
      const always = {
        'content-length': body.length,
        'cache-control': 'no-store',
        'x-content-type-options': 'nosniff',
      };
      response.writeHead(status, { ...always, ...headers }).end(body);
    });
  }

  /** Takes its bytes off the load, and gives how many they were. It is over, or waits on another account. */
  release(): number {
    const bytes = this.#heldBytes;
    this.load.bytes -= bytes;
    this.#heldBytes = 0;
    return bytes;
  }

  get #type(): ReturnType<typeof mediaType> {
    return mediaType(this.request.headers['content-type']);
  }

  #hold(bytes: number): Refusal | undefined {
    if (this.#heldBytes + bytes > FREE_BYTES && this.load.bytes - this.#heldBytes >= MAX_HELD_BYTES) {
      return new Refusal(503, 'too many large requests and answers are under way: try again', { 'retry-after': '1' });
    }
    this.#heldBytes += bytes;
    this.load.bytes += bytes;
    return undefined;
  }
}
