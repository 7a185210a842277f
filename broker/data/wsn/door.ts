import type { IncomingMessage, ServerResponse } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Timer } from '../../../wire/clock.ts';
import { SetupError } from '../../../wire/errors.ts';
import { Refusal, refuseOtherOrigins } from '../../../wire/http/api.ts';
import { RateLimitedLog } from '../../../wire/program/rate-limited-log.ts';
import type { HttpGuard } from '../../access/http-guard.ts';
import type { WsnFacts } from '../../admin/status.ts';
import type { Broker } from '../../broker.ts';
import type { BrokerSettings } from '../../settings.ts';
import { HttpClient } from './calls/http-client.ts';
import { dispatch, placeOf, takesRaw } from './operations/dispatch.ts';
import type { Parts } from './parts.ts';
import { Renderer } from './renderer.ts';
import { Resources } from './resources/resources.ts';
import { CONTENT_TYPES } from './soap/envelope.ts';
import { type Fault, faultOf } from './soap/fault.ts';
import { writeWsdl } from './soap/wsdl.ts';
import { type Load, Visit } from './visit.ts';
import { Budget } from './work/budget.ts';
import { Turns } from './work/turns.ts';
import { WaitingRoom } from './work/waiting-room.ts';
import { XmlWorker } from './work/xml-worker.ts';
import { ContentFilters } from './xpath/content-filters.ts';

const SWEEP_MS = 200;
const RENDERED_KEPT_MS = 30_000;
/** How long a stop waits for calls in flight. A push that is broken off is sent again after the restart. */
const DRAIN_MS = 1000;
const STOPPING = new Refusal(503, 'the broker is stopping: try again', { 'retry-after': '5' });

/** The WS-Notification door. It wires its parts together, and takes each request as far as its operation. */
export class WsnDoor {
  readonly #parts: Parts;
  /** Apart from the renderer's, so that strangers' requests do not hold up deliveries. */
  readonly #reader: XmlWorker;
  readonly #load: Load = { bytes: 0 };
  readonly #timers: Timer[];
  #closed = false;

  constructor(
    private readonly settings: BrokerSettings,
    { context, data }: Broker,
    ownPorts: () => number[],
  ) {
    const { clock, logger } = context;
    const turns = new Turns();
    const resources = new Resources(context, settings.wsnMaxResources, () => this.#parts);
    const renderer = new Renderer(turns);
    this.#reader = new XmlWorker(turns);
    this.#parts = {
      context,
      data,
      publicUrl: settings.wsnPublicUrl?.replace(/\/+$/, ''),
      resources,
      http: new HttpClient({ ownPorts, allow: settings.wsnAllowCall, clock }),
      filters: new ContentFilters(),
      renderer,
      turns,
      waitingRoom: new WaitingRoom(clock, data.routing.ordered),
      budgets: { healthy: new Budget(128 * 2 ** 20), failing: new Budget(32 * 2 ** 20) },
      warnings: new RateLimitedLog(clock, logger),
    };
    resources.restore();
    data.access.watchers.add(() => resources.sweep());
    this.#timers = [
      clock.every(SWEEP_MS, () => resources.sweep()),
      clock.every(RENDERED_KEPT_MS, () => renderer.forget()),
    ];
  }

  get facts(): WsnFacts {
    const { resources } = this.#parts;
    const failures = resources.all.flatMap(({ failure }) => failure ?? []);
    const more = failures.length > 1 ? ` (and ${failures.length - 1} more)` : '';
    return {
      subscriptions: resources.count('subscriptions'),
      pullPoints: resources.count('pullpoints'),
      registrations: resources.count('registrations'),
      failing: failures.length,
      problem: failures[0] && `a WS-Notification subscription${more} is held up: ${failures[0]}`,
    };
  }

  async serve(request: IncomingMessage, response: ServerResponse, guard: HttpGuard): Promise<void> {
    const visit = new Visit(this.#parts.context, this.settings, this.#load, request, response);
    try {
      await this.#answer(visit, guard);
    } catch (error) {
      await visit.fail(faultOf(error) ?? this.#unexpected(error as Error));
    } finally {
      visit.release();
    }
  }

  async close(): Promise<void> {
    const { resources, http, filters, renderer, waitingRoom } = this.#parts;
    this.#closed = true;
    waitingRoom.close();
    for (const timer of this.#timers) timer.cancel();
    await Promise.race([resources.stop(), sleep(DRAIN_MS, undefined, { ref: false })]);
    http.close();
    await Promise.all([filters.close(), renderer.close(), this.#reader.close()]);
  }

  async #answer(visit: Visit, guard: HttpGuard): Promise<void> {
    const { publicUrl, turns } = this.#parts;
    const { request } = visit;
    refuseOtherOrigins(request, publicUrl && new URL(publicUrl).hostname);
    const [path = '', query = ''] = (request.url ?? '').split('?');
    const place = placeOf(path);
    if (/^(GET|HEAD)$/.test(request.method ?? '') && /^wsdl=?$/i.test(query)) {
      await turns.take();
      await visit.send(200, { 'content-type': CONTENT_TYPES.soap11 }, writeWsdl(publicUrl ?? visit.base, place.id));
      return;
    }
    if (request.method !== 'POST') throw new Refusal(405, 'POST a SOAP request, or GET ?wsdl', { allow: 'POST' });
    const body = await visit.readBody();
    await turns.take();
    visit.soap = await this.#reader.run('readRequest', body, request.headers['content-type'], takesRaw(place));
    if (this.#closed) throw STOPPING;
    await dispatch(this.#parts, visit, place, guard);
  }

  #unexpected(error: Error): Fault {
    if (this.#closed) return faultOf(STOPPING) as Fault;
    // The database cannot be read, which ends the broker.
    if (error instanceof SetupError) throw error;
    this.#parts.warnings.warn('unexpected', `a SOAP request has failed: ${error.stack}`);
    return { code: 'Receiver', reason: 'the broker has failed at this request: see its log' };
  }
}
