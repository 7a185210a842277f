import { Agent as HttpAgent } from 'node:http';
import { Agent as HttpsAgent } from 'node:https';
import { isIP } from 'node:net';
import { networkInterfaces } from 'node:os';
import { type Clock, systemClock } from '../../../../wire/clock.ts';
import { type Resolve, systemResolve } from '../../../../wire/net/look-ups.ts';
import { AllowList } from './allow-list.ts';
import { CallError, type CallFailure } from './call-error.ts';
import { type Answer, exchange } from './exchange.ts';
import { Names } from './names.ts';
import { nameRefusal, type Requester, type Rules, refusal } from './policy.ts';
import { parseTarget, type Target } from './target.ts';

const RESOLVE_MS = 5000;
const CONNECT_MS = 10_000;
const EXCHANGE_MS = 30_000;
/** Many servers close an idle connection after 5 s, and a request that crosses their close fails. */
const IDLE_SOCKET_MS = 4000;
const MAX_RESPONSE_BYTES = 2 ** 16;

interface HttpClientOptions {
  /** Every TCP port that the broker listens on. */
  ownPorts(): number[];
  /** Entries that `allowListEntry` accepts. An empty list allows nothing. */
  allow?: string[];
  resolve?: Resolve;
  clock?: Clock;
}

interface Post {
  requester: Requester;
  headers?: Record<string, string>;
  body: string | Buffer;
  signal?: AbortSignal;
  maxResponseBytes?: number;
  /** The status will do as an answer, so a body that breaks off or never ends is no failure. */
  bodyOptional?: boolean;
}

/** A call in progress. */
interface Call {
  target: Target;
  signal: AbortSignal;
  /** Ends the call after a time, unless the function that it gives is called first. */
  limit(timeoutMs: number, kind: CallFailure, missing: string): () => void;
}

/** Calls the addresses that subscribers and publishers give, where the policy lets it. It rejects with CallError. */
export class HttpClient {
  readonly #clock: Clock;
  readonly #rules: Rules;
  readonly #names: Names;
  /** Apart, so that no requester is handed a connection that only another may have. */
  readonly #agents = { loopback: createAgents(), remote: createAgents() };
  readonly #aborts = new Set<() => void>();
  #closed = false;

  constructor({ ownPorts, allow, resolve = systemResolve, clock = systemClock }: HttpClientOptions) {
    this.#clock = clock;
    this.#rules = { ownPorts, hostAddresses, allowList: allow && new AllowList(allow) };
    this.#names = new Names(clock, resolve);
  }

  /** Rejects unless a POST would be allowed now. It does not connect. */
  async vet(url: string, requester: Requester): Promise<void> {
    await this.#call(url, undefined, (call) => this.#permitted(call, requester));
  }

  /** Any status is an answer, also a redirect, which is not followed. */
  post(url: string, post: Post): Promise<Answer> {
    const { requester, headers = {}, body, maxResponseBytes = MAX_RESPONSE_BYTES, bodyOptional = false } = post;
    return this.#call(url, post.signal, async (call) => {
      const { target, signal } = call;
      const addresses = await this.#permitted(call, requester);
      signal.throwIfAborted();
      const connected = call.limit(CONNECT_MS, 'failed', 'no connection');
      call.limit(EXCHANGE_MS, 'failed', 'no whole answer');
      const agent = this.#agents[requester][target.secure ? 'https' : 'http'];
      return exchange({ target, addresses, agent, headers, body, maxResponseBytes, bodyOptional, signal, connected });
    });
  }

  close(): void {
    this.#closed = true;
    this.#names.close();
    for (const abort of this.#aborts) abort();
    for (const agent of Object.values(this.#agents).flatMap(Object.values)) agent.destroy();
  }

  async #permitted({ target, limit }: Call, requester: Requester): Promise<string[]> {
    const { host, port, label } = target;
    const unlisted = nameRefusal(host, port, this.#rules);
    if (unlisted) throw new CallError('forbidden', label, unlisted);

    const resolved = limit(RESOLVE_MS, 'unresolved', 'no address for the name');
    const { addresses, failure = 'no address' } = isIP(host) ? { addresses: [host] } : await this.#names.resolve(host);
    resolved();
    if (addresses.length === 0) throw new CallError('unresolved', label, `the name does not resolve: ${failure}`);

    const refusals = addresses.map((address) => refusal({ host, address, port }, requester, this.#rules));
    const permitted = addresses.filter((_address, index) => refusals[index] === undefined);
    if (permitted.length === 0) throw new CallError('forbidden', label, [...new Set(refusals)].join('; '));
    return permitted;
  }

  /** Runs `work` until it is done, one of its limits passes, or it is aborted. */
  async #call<T>(url: string, signal: AbortSignal | undefined, work: (call: Call) => Promise<T>): Promise<T> {
    const target = parseTarget(url);
    const aborted = (): CallError => new CallError('aborted', target.label, 'the call was stopped');
    if (this.#closed || signal?.aborted) throw aborted();

    const ending = new AbortController();
    const ended = new Promise<never>((_resolve, reject) => {
      ending.signal.addEventListener('abort', () => reject(ending.signal.reason));
    });
    const abort = (): void => ending.abort(aborted());
    const cancels: (() => void)[] = [];
    const limit: Call['limit'] = (timeoutMs, kind, missing) => {
      const expire = (): void => ending.abort(new CallError(kind, target.label, `${missing} in ${timeoutMs / 1000} s`));
      const timer = this.#clock.after(timeoutMs, expire);
      const cancel = (): void => timer.cancel();
      cancels.push(cancel);
      return cancel;
    };

    this.#aborts.add(abort);
    signal?.addEventListener('abort', abort);
    try {
      return await Promise.race([ended, work({ target, signal: ending.signal, limit })]);
    } catch (error) {
      throw error instanceof CallError ? error : new CallError('failed', target.label, describe(error as Error));
    } finally {
      for (const cancel of cancels) cancel();
      signal?.removeEventListener('abort', abort);
      this.#aborts.delete(abort);
    }
  }
}

/** Without a cap on sockets, which dead consumers would fill. Unlike Node's global agents, they know of no proxy. */
function createAgents(): Record<'http' | 'https', HttpAgent> {
  const options = { keepAlive: true, timeout: IDLE_SOCKET_MS };
  return { http: new HttpAgent(options), https: new HttpsAgent(options) };
}

function hostAddresses(): string[] {
  return Object.values(networkInterfaces()).flatMap((addresses = []) => addresses.map(({ address }) => address));
}

function describe(error: NodeJS.ErrnoException): string {
  if (error instanceof AggregateError) return error.errors.map(describe).join('; ');
  // Node's word for a connection that ends in mid-answer is just "aborted".
  return error.code === 'ECONNRESET' ? 'the connection was reset' : error.message.trim();
}
