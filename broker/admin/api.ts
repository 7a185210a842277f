import { setImmediate as nextTurn } from 'node:timers/promises';
import { PRESENCE_ROOT } from '../../topics/services.ts';
import { isLoopback } from '../../wire/address.ts';
import { type Call, type Page, Refusal, readJson, serveApi } from '../../wire/http-api.ts';
import type { Listening } from '../../wire/listen.ts';
import { applyChange } from '../access/changes.ts';
import { EVERYTHING } from '../access/client-permit.ts';
import { type Caller, HttpGuard } from '../access/http-guard.ts';
import { OperatorToken } from '../access/operator.ts';
import { change, type Listing } from '../access/records.ts';
import type { Broker } from '../broker.ts';
import type { Entrance } from '../data/wsn/entrance.ts';
import { forceRing } from '../routing/ordering/standing.ts';
import { type BrokerSettings, isPublished } from '../settings.ts';
import { type ServiceStatus, servicesOf } from './services.ts';
import type { BrokerStatus } from './status.ts';

const MAX_CHANGE_BYTES = 16 * 2 ** 20;
/** Whoever may read this topic may read the status. */
const STATUS_TOPIC = '$SYS/broker/status';
const ANY_PRESENCE = `${PRESENCE_ROOT}/+`;

/** The broker's HTTP port. It is taken before there is a broker, so both functions give nothing at first. */
export async function serveBrokerApi(
  settings: BrokerSettings,
  broker: () => Broker | undefined,
  status: () => BrokerStatus | undefined,
  wsn: Entrance,
): Promise<Listening> {
  const operator = new OperatorToken(settings.data);
  const guard = new HttpGuard(operator, isLoopback(settings.httpAddress));
  const wsnGuard = new HttpGuard(operator, isLoopback(settings.httpAddress) && !isPublished(settings));
  const running = broker as () => Broker;

  function requireAdmin(caller: Caller): void {
    if (!caller.isAdmin()) throw guard.forbid(caller, 'this needs an administrator');
  }

  function readStatus(caller: Caller): BrokerStatus {
    if (caller.isAdmin() || caller.permit.mayReceive(STATUS_TOPIC)) return status() as BrokerStatus;
    throw guard.forbid(caller, `this needs a user who may read ${STATUS_TOPIC}`);
  }

  async function readMetrics({ caller }: Call<Caller>): Promise<object> {
    const { lanes } = readStatus(caller);
    // A broker that nobody scrapes does not pay for the library.
    const { metricsOf } = await import('./metrics.ts');
    return metricsOf(lanes);
  }

  function listServices({ caller }: Call<Caller>): ServiceStatus[] {
    const permit = caller.isAdmin() ? EVERYTHING : caller.permit;
    const { router, context } = running();
    if (permit.maySubscribe(ANY_PRESENCE)) return servicesOf(router.services, permit, context.calendar.stamp());
    throw guard.forbid(caller, `this needs a user who may read some of ${ANY_PRESENCE}`);
  }

  function requireOperator({ caller, request }: Call<Caller>): void {
    // At this host's other addresses, a page in its browser could pass for the operator by DNS rebinding.
    if (running().access.hasUsers || !isLoopback(request.socket.localAddress ?? '')) requireAdmin(caller);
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

  // Even the first user needs authority: a broker that has just joined has yet to hear of the network's users.
  function listAccess({ caller }: Call<Caller>): Listing {
    requireAdmin(caller);
    return running().access.roster.list();
  }

  async function changeAccess({ caller, request }: Call<Caller>): Promise<Listing> {
    requireAdmin(caller);
    const { data, error } = change.safeParse(await readJson(request, MAX_CHANGE_BYTES));
    if (error) throw new Refusal(400, `${error.issues[0]?.path.join('.')} is wrong: ${error.issues[0]?.message}`);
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
    status: readStatus,
    pages: new Map<string, Page<Caller>>([
      ['/metrics', { GET: readMetrics }],
      ['/api/services', { GET: listServices }],
      ['/api/forget', { POST: forget }],
      ['/api/ring', { POST: force }],
      ['/api/access', { GET: listAccess, POST: changeAccess }],
    ]),
    mounts: { '/wsn/': (request, response) => wsn.serve(request, response, wsnGuard) },
  });
  operator.issue(listening.endpoint);
  return {
    endpoint: listening.endpoint,
    close() {
      operator.withdraw();
      listening.close();
    },
  };
}
