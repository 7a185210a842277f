import { setImmediate as nextTurn } from 'node:timers/promises';
import { z } from 'zod';
import { PRESENCE_ROOT } from '../../topics/services.ts';
import { type Call, EventStream, type Page, Refusal, readJson, serveApi } from '../../wire/http/api.ts';
import { OperatorToken } from '../../wire/http/operator.ts';
import { type StopProcess, stopPage } from '../../wire/http/stop-page.ts';
import { isLoopback } from '../../wire/net/address.ts';
import type { Listening } from '../../wire/net/listen.ts';
import { applyChange } from '../access/changes.ts';
import { EVERYTHING } from '../access/client-permit.ts';
import { type Caller, HttpGuard } from '../access/http-guard.ts';
import { change, type Listing } from '../access/records.ts';
import type { Broker } from '../broker.ts';
import type { Entrance } from '../data/wsn/entrance.ts';
import { forceRing } from '../routing/ordering/standing.ts';
import { type BrokerSettings, isPublished } from '../settings.ts';
import { dashboardAssets } from './dashboard/assets.ts';
import { VIEWS } from './pages.ts';
import { type ServiceStatus, servicesOf } from './services.ts';
import type { BrokerStatus } from './status.ts';
import { Watch } from './watch.ts';

const MAX_CHANGE_BYTES = 16 * 2 ** 20;
/** Whoever may read this topic may read the status. */
const STATUS_TOPIC = '$SYS/broker/status';
const ANY_PRESENCE = `${PRESENCE_ROOT}/+`;
const MAX_TRACE_BYTES = 2 ** 20;

const traceRequest = z.object({ topic: z.string(), timeoutS: z.number().positive().max(25).default(5) });

/** The broker's HTTP port. It is taken before there is a broker, so the function gives nothing at first. */
export async function serveBrokerApi(
  settings: BrokerSettings,
  broker: () => Broker | undefined,
  wsn: Entrance,
  examine: () => Promise<object>,
  stop: StopProcess | undefined,
): Promise<Listening> {
  const operator = new OperatorToken(settings.data);
  const guard = new HttpGuard(operator, isLoopback(settings.httpAddress));
  const wsnGuard = new HttpGuard(operator, isLoopback(settings.httpAddress) && !isPublished(settings));
  const running = broker as () => Broker;

  function requireAdmin(caller: Caller): void {
    if (!caller.isAdmin()) throw guard.forbid(caller, 'this needs an administrator');
  }

  function readStatus(caller: Caller): BrokerStatus {
    if (caller.isAdmin() || caller.permit.mayReceive(STATUS_TOPIC)) return running().status();
    throw guard.forbid(caller, `this needs a user who may read ${STATUS_TOPIC}`);
  }

  async function describe({ caller, query }: Call<Caller>): Promise<BrokerStatus> {
    const status = readStatus(caller);
    return query.has('network') ? { ...status, network: await running().observer.network() } : status;
  }

  // A broker that nobody scrapes does not pay for the library.
  async function readMetrics({ caller }: Call<Caller>): Promise<object> {
    const status = readStatus(caller);
    return (await import('./metrics/broker.ts')).brokerMetrics(running(), status);
  }

  async function readNetworkMetrics({ caller }: Call<Caller>): Promise<object> {
    readStatus(caller);
    return (await import('./metrics/network.ts')).networkMetrics(running());
  }

  function listServices({ caller }: Call<Caller>): ServiceStatus[] {
    const permit = caller.isAdmin() ? EVERYTHING : caller.permit;
    if (permit.maySubscribe(ANY_PRESENCE)) return servicesOf(running(), permit);
    throw guard.forbid(caller, `this needs a user who may read some of ${ANY_PRESENCE}`);
  }

  function isOperator({ caller, request }: Call<Caller>): boolean {
    // At this host's other addresses, a page in its browser could pass for the operator by DNS rebinding.
    return caller.isAdmin() || (!running().access.hasUsers && isLoopback(request.socket.localAddress ?? ''));
  }

  function requireOperator(call: Call<Caller>): void {
    if (!isOperator(call)) requireAdmin(call.caller);
  }

  function viewAt(path: string): [string, Page<Caller>] {
    const GET = (call: Call<Caller>): object => {
      requireOperator(call);
      return VIEWS.get(path)?.(running(), call.query) as object;
    };
    return [path, { GET }];
  }

  function watch(call: Call<Caller>): EventStream {
    requireOperator(call);
    const filter = call.query.get('filter') ?? '';
    Watch.check(filter, call.caller);
    return new EventStream((response) => new Watch(running(), filter, call.caller, response, () => isOperator(call)));
  }

  async function trace(call: Call<Caller>): Promise<object> {
    requireOperator(call);
    const { topic, timeoutS } = await readChecked(call, traceRequest, MAX_TRACE_BYTES);
    return running().observer.trace(topic, 1000 * timeoutS);
  }

  function forget(call: Call<Caller>): object {
    requireOperator(call);
    return { forgotten: running().router.forget(call.query.get('name') ?? '') };
  }

  /** The status tells when the ring has formed. */
  function force(call: Call<Caller>): object {
    requireOperator(call);
    forceRing(running().router.ordered);
    return { forced: true };
  }

  function doctor(call: Call<Caller>): Promise<object> {
    requireOperator(call);
    return examine();
  }

  // Even the first user needs authority: a broker that has just joined has yet to hear of the network's users.
  function listAccess({ caller }: Call<Caller>): Listing {
    requireAdmin(caller);
    return running().access.roster.list();
  }

  async function changeAccess(call: Call<Caller>): Promise<Listing> {
    const { caller } = call;
    requireAdmin(caller);
    const data = await readChecked(call, change, MAX_CHANGE_BYTES);
    // Checking a large import and applying it, in one turn, would hold up heartbeats for too long.
    await nextTurn();
    const { access, context } = running();
    // The right may have been taken away while the body came.
    requireAdmin(caller);
    if (context.store.failure) throw new Refusal(503, context.store.failure);
    applyChange(access.roster, data);
    await context.store.synced();
    return access.roster.list();
  }

  const listening = await serveApi<Caller>({ host: settings.httpAddress, port: settings.httpPort }, 'broker', {
    started: () => broker() !== undefined,
    identify: (request) => guard.identify(running().access, request),
    status: describe,
    dashboard: { assets: dashboardAssets, admit: requireOperator },
    pages: new Map<string, Page<Caller>>([
      ['/metrics', { GET: readMetrics }],
      ['/metrics/network', { GET: readNetworkMetrics }],
      ...[...VIEWS.keys()].map(viewAt),
      ['/api/watch', { GET: watch }],
      ['/api/trace', { POST: trace }],
      ['/api/services', { GET: listServices }],
      ['/api/forget', { POST: forget }],
      ['/api/ring', { POST: force }],
      ['/api/doctor', { POST: doctor }],
      ['/api/stop', stopPage(operator, stop)],
      ['/api/access', { GET: listAccess, POST: changeAccess }],
    ]),
    mounts: { '/wsn/': (request, response) => wsn.serve(request, response, wsnGuard) },
  });
  return operator.issueFor(listening);
}

async function readChecked<Body>({ request }: Call<Caller>, schema: z.ZodType<Body>, maxBytes: number): Promise<Body> {
  const { data, error } = schema.safeParse(await readJson(request, maxBytes));
  if (error)
    throw new Refusal(400, `${error.issues[0]?.path.join('.') || 'the body'} is wrong: ${error.issues[0]?.message}`);
  return data;
}
