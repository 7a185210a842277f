import type { Access } from '../access/access.ts';
import type { Routing } from '../boundary.ts';
import type { Context } from '../context.ts';
import { Bridges } from './bridges/bridges.ts';
import type { Plan } from './bridges/remote.ts';
import { ClientsTable } from './clients-table.ts';
import { Delays } from './delays.ts';
import { Demand } from './demand.ts';
import { Dissolutions } from './dissolutions.ts';
import { Distributor } from './distributor.ts';
import { Groups } from './groups/groups.ts';
import { Holders } from './holders.ts';
import { Placement } from './lanes/placement.ts';
import { ShortCuts } from './lanes/short-cuts.ts';
import { Removals } from './removals.ts';
import { RestorePoint } from './restore-point.ts';
import { Current } from './retained/current.ts';
import { Replays } from './retained/replays.ts';
import { Retained } from './retained/retained.ts';
import { Services } from './services/services.ts';
import type { Session } from './session.ts';
import { Sessions } from './sessions.ts';
import { SystemTopics } from './system-topics.ts';
import { Wills } from './wills.ts';

const SWEEP_MS = 1000;
const SWEPT_ENTRIES = 1000;
const CACHE_MS = 10_000;

/** The module that faces clients. It wires together the parts that doors use. */
export class Data {
  readonly table: ClientsTable;
  readonly sessions: Sessions;
  readonly holders: Holders;
  readonly wills: Wills;
  readonly bridges: Bridges;
  readonly groups: Groups;
  readonly services: Services;
  readonly retained: Retained;
  readonly replays: Replays;
  readonly current: Current;
  readonly delays: Delays;
  readonly demand: Demand;
  readonly dissolutions: Dissolutions;
  readonly system: SystemTopics;
  readonly restorePoint: RestorePoint;
  readonly distributor: Distributor;
  readonly shortCuts: ShortCuts;
  readonly placement: Placement;
  readonly #removals: Removals;

  constructor(
    private readonly context: Context,
    readonly routing: Routing,
    readonly access: Access,
    bridges: Plan[],
  ) {
    this.placement = new Placement(routing.tracks);
    this.table = new ClientsTable(context, routing, access, (...member) => this.groups.setMember(...member));
    this.sessions = new Sessions(context, this.table, access, {
      left: (session) => this.#left(session),
      ended: (session) => this.#ended(session),
    });
    this.bridges = new Bridges(context, this);
    this.groups = new Groups(context, routing, this.sessions, this.bridges);
    this.services = new Services(context, routing, this.table, this.sessions, (message, target) =>
      this.distributor.distribute(message, [target], undefined, false),
    );
    this.retained = new Retained(context, routing);
    this.replays = new Replays(context, routing, this.retained, this.table);
    this.current = new Current(context, this.retained, this.replays);
    this.delays = new Delays(context, routing, (message, clientId) =>
      this.distributor.release(message, clientId === null ? undefined : this.sessions.clients.get(clientId)),
    );
    this.demand = new Demand(this.table, routing);
    this.dissolutions = new Dissolutions(context, this.sessions);
    this.shortCuts = new ShortCuts(context, routing.audience, this.table);
    this.restorePoint = new RestorePoint(context);
    this.distributor = new Distributor(context, routing, this);
    this.holders = new Holders(context, (clientId, stamp) => this.supersede(clientId, stamp));
    this.wills = new Wills(context, routing, access, {
      publish: (message, clientId, lane, ended) => {
        const session = this.sessions.clients.get(clientId);
        message.track = this.placement.trackOfWill(session ?? ended, lane);
        return this.distributor.publish(message, session);
      },
      mourned: (clientId, stamp) => this.#mourned(clientId, stamp),
    });
    this.system = new SystemTopics(context, this.table, this.sessions, (message) =>
      this.distributor.distribute(message, this.table.targets(message.topic), undefined, false),
    );
    this.#removals = new Removals(context);
    access.watchers.add(() => this.groups.rightsChanged());
    access.watchers.add(() => this.services.logins.reviewAll());
    this.sessions.restore();
    this.bridges.start(bridges);
    this.groups.restore();
  }

  /** The client has connected to another broker, at a network time. What it had here before that is over. */
  supersede(clientId: string, stamp: number): void {
    const session = this.sessions.clients.get(clientId);
    if (!session || session.stamp >= stamp) return;
    this.wills.withdraw(clientId);
    this.sessions.end(session, 'its client has begun another at a different broker', 'taken-over');
  }

  tick(): void {
    const { ledger, wheel } = this.context;
    this.groups.tick();
    this.services.tick();
    this.bridges.tick();
    this.replays.tick();
    this.delays.tick();
    this.wills.tick();
    this.system.tick();
    if (this.routing.ready) this.#removals.tick();
    if (wheel.strikes(CACHE_MS)) ledger.emptyCache();
    if (!wheel.strikes(SWEEP_MS)) return;
    this.retained.sweep(SWEPT_ENTRIES);
    for (const entry of ledger.expired('will', SWEPT_ENTRIES)) this.wills.lapsed(entry);
    for (const kind of ['known', 'session', 'dissolved', 'mourned', 'progress', 'bridge', 'span', 'crossed'] as const) {
      for (const { key } of ledger.expired(kind, SWEPT_ENTRIES)) ledger.drop(kind, key);
    }
  }

  #left(session: Session): void {
    this.groups.attendanceChanged(session);
    this.services.disconnected(session);
  }

  #ended(session: Session): void {
    if (session.kind !== 'client') return;
    this.services.disconnected(session);
    this.holders.ended(session);
    this.system.forgetState(session.clientId);
    this.wills.sessionEnded(session);
  }

  /** The client was taken for lost behind a cut. It announces itself again when it reconnects. */
  #mourned(clientId: string, stamp: number): void {
    const session = this.sessions.clients.get(clientId);
    if (!session || session.stamp >= stamp) return;
    this.wills.withdraw(clientId);
    session.outlet?.close('mourned');
  }
}
