import Sqlite from 'better-sqlite3';
import { Counters } from '../../broker/admin/counters.ts';
import { Broker } from '../../broker/broker.ts';
import { committerOf } from '../../broker/storage/disk.ts';
import { MIGRATIONS as BROKER_MIGRATIONS } from '../../broker/storage/schema.ts';
import { Manager } from '../../manager/manager.ts';
import { MIGRATIONS as MANAGER_MIGRATIONS } from '../../manager/registry.ts';
import { migrate } from '../../wire/program/database.ts';
import { LaneWorker, plansOf } from './lanes.ts';
import { LOCAL_PATH, streamPair } from './streams.ts';
import { Process } from './time.ts';

const LIMITS = {
  maxMembers: 32,
  maxChildren: 4,
  fanOut: 3,
  maxPacketBytes: 16 * 2 ** 20,
  maxLogBytes: 2 ** 30,
  whenLogFull: 'refuse',
  maxQueueBytes: 2 ** 30,
  maxSubscriptions: 1_000_000,
  maxConnections: 200_000,
  maxKeepAliveS: 0,
};

const SITUATION = { advertise: [], peer: [], representative: true, leaf: false, local: [], routes: [], services: [] };

/** A machine that runs one program. Its database holds just what has been synced, and outlives the program. */
class Host {
  powered = true;
  /** Of its clock, from its next start. */
  wallOffsetMs = 0;
  process = undefined;
  listener = undefined;
  lines = [];
  #ends = new Set();

  constructor(
    readonly world,
    readonly name,
    readonly lan,
    private readonly migrations,
  ) {
    this.wipe();
    world.internet.hosts.set(name, this);
    const log = (line) => {
      this.lines.push(line);
      world.trace(`${name}: ${line}`);
    };
    const error = (line) => (/^\s+at /m.test(line) ? world.fail(`${name}: ${line}`) : log(line));
    this.logger = { debug: (line) => world.trace(`${name}: ${line}`), info: log, warn: log, error };
  }

  wipe() {
    this.database?.close();
    this.database = new Sqlite(':memory:');
    migrate(this.database, this.migrations);
  }

  backup() {
    return this.database.serialize();
  }

  restore(backup) {
    this.database.close();
    this.database = new Sqlite(backup);
  }

  rows(sql) {
    return this.database.prepare(sql).all();
  }

  own(end) {
    this.#ends.add(end.once('close', () => this.#ends.delete(end)));
  }

  resetLinks() {
    for (const end of this.#ends) end.destroy();
  }

  /** As SIGKILL does: the system closes the program's connections. */
  kill() {
    this.#end((end) => end.destroy());
  }

  powerOff() {
    this.powered = false;
    this.#end((end) => end.vanish());
  }

  boot() {
    this.powered = true;
    this.process = new Process(this.world.timeline);
    this.process.wallOffsetMs = this.wallOffsetMs;
    return this.process;
  }

  #end(close) {
    if (!this.process) return;
    this.process.alive = false;
    this.process = this.listener = undefined;
    for (const end of this.#ends) close(end);
    this.#ends.clear();
    this.ended?.();
  }
}

export class ManagerHost extends Host {
  constructor(world, lan) {
    super(world, 'manager', lan, MANAGER_MIGRATIONS);
  }

  start() {
    this.manager = new Manager(this.boot(), this.database, this.logger);
    this.listener = { accepted: (stream) => this.manager.accept(stream) };
  }

  status() {
    return this.manager.status();
  }
}

export class BrokerHost extends Host {
  syncMs = 0.2;
  spareBytes = Number.POSITIVE_INFINITY;
  /** While set, every commit fails with this. */
  diskFailure = undefined;
  allowAnonymous = false;
  listeners = [];
  bridges = [];
  workers = new Set();
  /** Its lanes get their clients through pipes, as they do those with TLS. */
  keepsSockets = false;
  laneDelayMs = () => 0.05;
  counters = new Counters();
  #clientEnds = [];

  constructor(world, name, cluster, { lan = cluster, manager = 'manager:7700', lanes = {}, ...settings } = {}) {
    super(world, name, lan, BROKER_MIGRATIONS);
    Object.assign(this, { cluster, lanes, managerAddress: manager ?? undefined });
    this.limits = { ...LIMITS, ...settings };
    this.situation = { ...SITUATION, ...settings };
  }

  start() {
    const { random, internet } = this.world;
    const { name, cluster, situation, limits, allowAnonymous, listeners, bridges, logger, counters } = this;
    const clock = this.boot();
    this.plugged = true;
    const incarnation = random.id(16);
    this.broker = new Broker(
      {
        name,
        cluster,
        incarnation,
        situation,
        limits,
        allowAnonymous,
        listeners,
        bridges,
        lanes: plansOf(this.lanes),
        manager: this.managerAddress,
      },
      {
        clock,
        logger,
        counters,
        newId: () => random.id(10),
        disk: this.#disk(clock),
        spawn: (lane, ended) => this.#spawn(lane, ended),
        network: internet.attach(this, incarnation),
      },
    );
    return this;
  }

  /** As the settings have them. */
  setLanes(lanes) {
    const { broker } = this;
    this.world.trace(`the lanes of ${this.name} become ${JSON.stringify(lanes)}`);
    this.lanes = lanes;
    this.process?.run(() => broker.mqtt.open && broker.mqtt.lanes.follow(plansOf(lanes)));
  }

  workersOf(lane) {
    return [...this.workers].filter((worker) => worker.lane === lane);
  }

  setPlugged(plugged) {
    const { listener } = this;
    this.process?.run(() => {
      this.plugged = plugged;
      listener.moved();
    });
  }

  /** As SIGTERM does. */
  stop() {
    const { process, broker } = this;
    process?.run(() => broker.stop(() => process.after(1, () => this.kill())));
  }

  status() {
    return this.broker.status();
  }

  /** A client's end of a new connection. Clients run beside the broker, and see at once when it goes. */
  connect(clientProcess, lane = undefined) {
    const { process, broker } = this;
    const [near, far] = streamPair(
      this.world.timeline,
      { process: clientProcess, path: LOCAL_PATH },
      { process, path: LOCAL_PATH },
    );
    this.#clientEnds.push(far);
    process.run(() => broker.mqtt.accept(far, { address: '127.0.0.1', local: true, lane }));
    return near;
  }

  ended() {
    for (const end of this.#clientEnds.splice(0)) end.destroy();
    for (const worker of this.workers) worker.kill();
  }

  #spawn(lane, ended) {
    const worker = new LaneWorker(this, lane, ended);
    this.workers.add(worker);
    return worker;
  }

  /** A crash falls before a transaction reaches the disk, or after that and before the broker hears of it. */
  #disk(process) {
    const { random, timeline } = this.world;
    const commit = committerOf(this.database);
    const host = this;
    return {
      reader: this.database,
      get spareBytes() {
        return host.spareBytes;
      },
      commit: (writes, done) =>
        timeline.after(this.syncMs * random.between(0.5, 1.2), () => {
          if (!process.alive) return;
          const failure = this.diskFailure;
          if (!failure) commit(writes);
          process.after(this.syncMs * random.between(0, 0.3), () => done(failure));
        }),
    };
  }
}
