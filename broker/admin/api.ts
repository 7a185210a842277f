import { isLoopback } from '../../wire/address.ts';
import { type Call, type Page, Refusal, readJson, serveApi } from '../../wire/http-api.ts';
import type { Listening } from '../../wire/listen.ts';
import { applyChange } from '../access/changes.ts';
import { type Caller, HttpGuard } from '../access/http-guard.ts';
import { OperatorToken, restrictDatabase } from '../access/operator.ts';
import { change, type Listing } from '../access/records.ts';
import type { Broker } from '../broker.ts';
import type { BrokerSettings } from '../settings.ts';
import type { BrokerStatus } from './status.ts';

const MAX_CHANGE_BYTES = 16 * 2 ** 20;
/** Whoever may read this topic may read the status. */
const STATUS_TOPIC = '$SYS/broker/status';

/** The broker's HTTP port. It is taken before there is a broker, so both functions give nothing at first. */
export async function serveBrokerApi(
  settings: BrokerSettings,
  broker: () => Broker | undefined,
  status: () => BrokerStatus | undefined,
): Promise<Listening> {
  restrictDatabase(settings.data);
  const operator = new OperatorToken(settings.data);
  const guard = new HttpGuard(operator, isLoopback(settings.httpAddress));
  const running = broker as () => Broker;

  function requireAdmin(caller: Caller): void {
    if (!caller.admin) throw guard.forbid(caller, 'this needs an administrator');
  }

  function readStatus(caller: Caller): BrokerStatus {
    if (caller.admin || caller.permit.mayReceive(STATUS_TOPIC)) return status() as BrokerStatus;
    throw guard.forbid(caller, `this needs a user who may read ${STATUS_TOPIC}`);
  }

  function forget({ caller, query }: Call<Caller>): object {
    if (running().access.hasUsers || !caller.onThisHost) requireAdmin(caller);
    return { forgotten: running().router.forget(query.get('name') ?? '') };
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
    const { access, context } = running();
    if (caller.login && !access.stands(caller.login)) throw guard.forbid(caller, 'this login has ended');
    if (context.store.failure) throw new Refusal(503, context.store.failure);
    applyChange(access.roster, data);
    await new Promise<void>((resolve) => context.store.whenSynced(resolve));
    return access.roster.list();
  }

  const listening = await serveApi<Caller>({ host: settings.httpAddress, port: settings.httpPort }, 'broker', {
    started: () => broker() !== undefined,
    identify: (request) => guard.identify(running().access, request),
    status: readStatus,
    pages: new Map<string, Page<Caller>>([
      ['/api/forget', { POST: forget }],
      ['/api/access', { GET: listAccess, POST: changeAccess }],
    ]),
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
