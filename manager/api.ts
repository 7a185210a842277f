import type { IncomingMessage } from 'node:http';
import { type Assets, type Call, CHALLENGE, type Page, Refusal, serveApi, type Text } from '../wire/http/api.ts';
import { OperatorToken } from '../wire/http/operator.ts';
import { type StopProcess, stopPage } from '../wire/http/stop-page.ts';
import type { NetworkView } from '../wire/http/views.ts';
import type { Query } from '../wire/manager-protocol.ts';
import { isLoopback, plainAddress } from '../wire/net/address.ts';
import type { Listening } from '../wire/net/listen.ts';
import { quote } from '../wire/quote.ts';
import type { Manager, ManagerStatus } from './manager.ts';
import type { ManagerSettings } from './settings.ts';

/** Those that a representative answers as it would on its own port. */
const PASSED_ON = ['/api/fan-out', '/api/clients', '/api/tables', '/api/services', '/api/lanes'];

type Visitor = Query['visitor'];

/** The manager's HTTP port. Users are the brokers' to know, so a representative checks each login. */
export async function serveManagerApi(
  settings: ManagerSettings,
  manager: Manager,
  counters: { rejectedLinks: number },
  assets: Assets,
  stop: StopProcess | undefined,
): Promise<Listening> {
  const operator = new OperatorToken(settings.data, 'manager');

  /** Undefined while no representative is connected. */
  async function ask(visitor: Visitor, page: Query['page'], via?: string | null): Promise<object | undefined> {
    if (!visitor.onLoopback && !visitor.authorization) throw new Refusal(401, 'this needs a login', CHALLENGE);
    const outcome = await manager.ask({ page, visitor }, via);
    if (!outcome && !visitor.onLoopback) throw new Refusal(503, 'no cluster is connected that could check a login');
    if (!outcome || outcome.code === 200) return outcome?.body;
    throw new Refusal(outcome.code, String(Reflect.get(outcome.body, 'error')), outcome.code === 401 ? CHALLENGE : {});
  }

  async function passOn(path: string, { caller, query }: Call<Visitor>): Promise<object | undefined> {
    const via = query.get('via');
    // A site that has yet to join the tree knows of no users, and would let anybody on loopback in.
    if (via && caller.onLoopback) await ask(caller, null);
    return ask(caller, { path, parameters: query.toString() }, via);
  }

  async function admit(visitor: Visitor): Promise<void> {
    if (!visitor.onLoopback) await ask(visitor, null);
  }

  async function readNetwork(call: Call<Visitor>): Promise<object> {
    return { ...((await passOn('/api/network', call)) ?? registryView(manager.status())), program: 'manager' };
  }

  async function readMetrics({ caller }: Call<Visitor>): Promise<Text> {
    await admit(caller);
    const { metricsOf } = await import('./metrics.ts');
    return metricsOf(manager.status(), counters.rejectedLinks);
  }

  function pageAt(path: string): [string, Page<Visitor>] {
    const GET = async (call: Call<Visitor>): Promise<object> => {
      const body = await passOn(path, call);
      if (!body) throw new Refusal(503, 'no cluster is connected: start a broker');
      // Another has answered in its place, with clients and tables that would pass for those asked for.
      const via = call.query.get('via');
      if (via && !manager.status().clusters.some(({ name, connected }) => name === via && connected)) {
        throw new Refusal(503, `cluster ${quote(via)} is not connected to the manager: choose another`);
      }
      return body;
    };
    return [path, { GET }];
  }

  const listening = await serveApi<Visitor>({ host: settings.httpAddress, port: settings.httpPort }, 'manager', {
    identify: async (request) => visitorOf(request),
    async status({ caller }) {
      await admit(caller);
      return { ...manager.status(), counters: { rejectedLinks: counters.rejectedLinks } };
    },
    dashboard: { assets, admit: ({ caller }) => admit(caller) },
    pages: new Map<string, Page<Visitor>>([
      ['/metrics', { GET: readMetrics }],
      ['/api/network', { GET: readNetwork }],
      ...PASSED_ON.map(pageAt),
      ['/api/stop', stopPage(operator, stop)],
    ]),
  });
  return operator.issueFor(listening);
}

function visitorOf({ socket, headers }: IncomingMessage): Visitor {
  const onLoopback = isLoopback(socket.localAddress ?? '');
  return { address: plainAddress(socket.remoteAddress ?? ''), onLoopback, authorization: headers.authorization ?? '' };
}

/** All that the manager knows by itself. */
function registryView({ clusters }: ManagerStatus): NetworkView {
  const views = clusters.map(({ name, parent, representative, address, connected }) => ({
    name,
    parent,
    reachable: connected,
    leaf: false,
    confined: false,
    members: [{ name: representative, addresses: [address], figures: null }],
  }));
  views.sort((a, b) => (a.name < b.name ? -1 : 1));
  return { program: 'manager', viewer: null, clusters: views, links: [], backlogs: [], away: [], events: [] };
}
