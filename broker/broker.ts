import { TopicNames } from '../topics/topic-names.ts';
import type { Clock, Timer } from '../wire/clock.ts';
import { ignore } from '../wire/ignore.ts';
import type { Network } from '../wire/net/network.ts';
import type { Logger } from '../wire/program/logger.ts';
import { RateLimitedLog } from '../wire/program/rate-limited-log.ts';
import { Access } from './access/access.ts';
import type { Counters } from './admin/counters.ts';
import { Observer } from './admin/observer.ts';
import { answerQuery } from './admin/queries.ts';
import { type BrokerStatus, NO_WSN, statusOf, type WsnFacts } from './admin/status.ts';
import type { Context, Limits, Situation } from './context.ts';
import type { Plan } from './data/bridges/remote.ts';
import { Data } from './data/data.ts';
import type { LanePlan } from './data/lanes/settings.ts';
import type { Spawn } from './data/lanes/thread.ts';
import { MqttDoor } from './data/mqtt/door.ts';
import { TICK_MS, TimingWheel } from './heartbeat/timing-wheel.ts';
import { Ledger } from './ledger/ledger.ts';
import { ManagerAddress } from './routing/cluster/manager-address.ts';
import { Router } from './routing/router.ts';
import { Calendar } from './storage/calendar.ts';
import type { Disk } from './storage/disk.ts';
import { claimIdentity } from './storage/identity.ts';
import { Store } from './storage/store.ts';
import { Uptime } from './storage/uptime.ts';

/** How long each step of a stop waits for the disk and the members. */
const DRAIN_MS = 2000;

export interface BrokerOptions {
  name: string;
  cluster: string;
  incarnation: string;
  listeners: string[];
  manager: string | undefined;
  allowAnonymous: boolean;
  situation: Situation;
  limits: Limits;
  bridges?: Plan[];
  lanes?: LanePlan[];
}

/** All that a broker touches outside itself. A simulator gives it others than a host does. */
export interface Surroundings {
  clock: Clock;
  network: Network;
  disk: Disk;
  spawn: Spawn;
  newId(): string;
  logger: Logger;
  counters: Counters;
}

/** What only a real host knows of its broker. */
export interface Host {
  problems(): string[];
  wsn(): WsnFacts;
  urlsOf(lane: string): string[];
}

const NO_HOST: Host = { problems: () => [], wsn: () => NO_WSN, urlsOf: () => [] };

/** Wires the parts of a broker together, and drives their time. */
export class Broker {
  readonly context: Context;
  readonly router: Router;
  readonly access: Access;
  readonly data: Data;
  readonly mqtt: MqttDoor;
  readonly observer: Observer;
  readonly #ticks: Timer;

  constructor(
    options: BrokerOptions,
    private readonly surroundings: Surroundings,
    private readonly host = NO_HOST,
  ) {
    const { name, cluster, incarnation, listeners, manager, allowAnonymous, situation, limits } = options;
    const { bridges = [], lanes = [] } = options;
    const { clock, network, disk, spawn, newId, logger, counters } = surroundings;
    const store = new Store(clock, disk, logger);
    const calendar = new Calendar(clock, store);
    const context: Context = {
      self: { name, cluster, incarnation, listeners, identity: claimIdentity(disk.reader, cluster, newId) },
      situation,
      limits,
      clock,
      uptime: new Uptime(clock, store),
      calendar,
      wheel: new TimingWheel(),
      store,
      ledger: new Ledger(store, calendar, incarnation),
      topics: new TopicNames(),
      newId,
      logger,
      warnings: new RateLimitedLog(clock, logger),
      counters,
    };
    this.context = context;
    this.router = new Router(context, network, new ManagerAddress(store, manager), {
      figures: () => this.observer.figures(),
      sessions: (topic) => this.data.table.targets(topic).length,
      answer: (query, answered) => void answerQuery(this, query).then(answered),
    });
    this.observer = new Observer(this);
    this.access = new Access(context, allowAnonymous);
    const data = new Data(context, this.router, this.access, bridges);
    this.data = data;
    this.mqtt = new MqttDoor(context, data, spawn);
    this.mqtt.lanes.follow(lanes);
    this.router.start(data.distributor, this.mqtt);
    this.#ticks = clock.every(TICK_MS, () => {
      context.wheel.tick();
      context.uptime.tick();
      calendar.tick();
      this.router.tick();
      data.tick();
      this.mqtt.tick();
      this.observer.tick();
      if (store.spareBytes <= 0 && !store.failure) context.warnings.warn('disk', store.problem as string);
    });
  }

  status(): BrokerStatus {
    const { host } = this;
    const address = this.surroundings.network.location?.address;
    const { bridges, problems: failing } = this.data.bridges.status();
    const { lanes, connected } = this.mqtt;
    const facts = { address, clients: connected.size, wsn: host.wsn(), bridges, lanes: lanes.status(host.urlsOf) };
    return statusOf(this.context, this.router, {
      ...facts,
      problems: [...host.problems(), ...failing, ...lanes.threads.problems],
    });
  }

  /** Closes the clients, sends on what they have published, and hands the cluster over. */
  stop(stopped: () => void): void {
    const { store, uptime } = this.context;
    uptime.save();
    this.mqtt.close();
    this.data.services.reports.flush();
    const steps = [
      ignore,
      () => this.router.stop(),
      () =>
        this.mqtt.lanes.stop(() => {
          this.#ticks.cancel();
          store.close();
          stopped();
        }),
    ];
    this.data.bridges.stop(() => this.#inTurn(steps));
  }

  /** Runs each step once the disk and the members have all that the one before it left, or have had their time. */
  #inTurn([step, ...rest]: (() => void)[]): void {
    const { clock, store } = this.context;
    step?.();
    if (rest.length === 0) return;
    const next = (): void => {
      deadline.cancel();
      if (pending) this.#inTurn(rest);
      pending = false;
    };
    let pending = true;
    const deadline = clock.after(DRAIN_MS, next);
    store.afterCommit(() => clock.defer(() => this.router.channel.whenReceived(next)));
  }
}
