import type { Context } from '../../context.ts';
import type { Data } from '../data.ts';
import type { Guest } from '../mqtt/arrival.ts';
import { Reason, Violation } from '../mqtt/codes.ts';
import type { Connection } from '../mqtt/connection.ts';
import type { Line } from '../mqtt/line.ts';
import { MAX_BACKLOG_BYTES } from '../mqtt/sender.ts';
import { SocketLine } from '../mqtt/socket-line.ts';
import type { Session } from '../session.ts';
import { FarLine } from './far-line.ts';
import { type Badge, Lane } from './lane.ts';
import { defaultPlan, describePlan, type LanePlan } from './settings.ts';
import { type LaneStatus, statusOfLane } from './status.ts';
import type { Spawn } from './thread.ts';
import { Threads } from './threads.ts';

const STOP_MS = 1000;
/** Less would drop QoS 0 in a burst that its client is reading. */
const MIN_BACKLOG_BYTES = 2 ** 20;

interface Queues {
  loggedBytes: number;
  sessionBytes: number;
  largest?: Session;
}

/** Runs this broker's lanes: it follows the settings, lets clients in, and holds the limits. */
export class Lanes {
  readonly threads: Threads;
  #lastLine = 0;

  constructor(
    private readonly context: Context,
    private readonly data: Data,
    spawn: Spawn,
    private readonly connected: Map<string, Connection>,
  ) {
    this.threads = new Threads(context, data.shortCuts, spawn);
  }

  /**
   * Limits and tracks change at once, and a client stays in its thread for as long as that does. So the default lane,
   * once it has threads, keeps one.
   */
  follow(given: LanePlan[]): void {
    const { placement, routing, sessions, shortCuts } = this.data;
    const before = this.#lanes;
    const plans = given.length === 0 && before.length > 0 ? [defaultPlan()] : given;
    const tracks = routing.tracks.assign(rulesOf(plans));
    if (plans.length === 0) return;
    placement.lanes = plans.map((plan, index) => {
      const lane = before.find(({ name }) => name === plan.name) ?? new Lane(this.context, plan);
      lane.setPace(plan.maxMessagesPerS);
      const track = tracks[index] as number;
      lane.tracks.add(track);
      return Object.assign(lane, { plan, track, connections: 0 });
    });
    for (const lane of before) if (!this.#lanes.includes(lane)) lane.setPace(undefined);
    for (const session of sessions.clients.values()) this.#place(session);
    shortCuts.revokeAll();
    this.threads.follow(this.#lanes);
    this.#announce();
  }

  /** What keeps a client out of its lane, if anything. One that takes over a connection there needs no room of its own. */
  obstacle(badge: Badge): Violation | undefined {
    const lane = this.data.placement.laneOf(badge);
    if (!lane) return undefined;
    const { name, maxConnections = Number.POSITIVE_INFINITY } = lane.plan;
    if (!this.threads.choose(lane)) return new Violation(Reason.serverUnavailable, `lane ${name} is restarting`);
    if (lane.connections < maxConnections || this.connected.get(badge.clientId)?.session.lane === lane)
      return undefined;
    lane.counters.turnedAway++;
    return new Violation(Reason.quotaExceeded, `lane ${name} has its max_connections of ${maxConnections}`);
  }

  lineFor({ socket, terms, badge }: Guest): Line {
    const { context } = this;
    const lane = this.data.placement.laneOf(badge);
    const thread = lane && this.threads.choose(lane);
    const maxQueuedBytes = lane?.plan.maxQueuedBytes ?? MAX_BACKLOG_BYTES;
    const maxBacklogBytes = Math.max(MIN_BACKLOG_BYTES, Math.min(MAX_BACKLOG_BYTES, maxQueuedBytes));
    const limits = { maxPacketBytes: context.limits.maxPacketBytes, maxBacklogBytes };
    if (!thread) return new SocketLine(context, socket, terms, limits);
    const { version, keepAliveS, maxAliases, maxPacketBytes } = terms;
    const opening = { terms: { version, keepAliveS, maxAliases, maxPacketBytes }, limits };
    const line = new FarLine(context, thread, ++this.#lastLine, socket, opening);
    thread.lines.set(line.number, line);
    return line;
  }

  entered(connection: Connection): void {
    const { line, session } = connection;
    if (!(line instanceof FarLine)) return;
    this.#place(session);
    this.data.shortCuts.lines.set(connection, line);
    this.data.shortCuts.sessionChanged(session);
  }

  left({ session }: Connection): void {
    if (session.lane) session.lane.connections--;
  }

  tick(): void {
    if (this.#lanes.length === 0) return;
    this.data.shortCuts.tick();
    this.data.placement.tick();
    this.threads.tick();
    for (const lane of this.#lanes) lane.pace?.tick();
    if (this.#lanes.some(({ plan }) => plan.maxQueuedBytes !== undefined)) this.#enforceQueueLimits();
  }

  /** Lanes that have been removed are listed for as long as they drain. */
  status(urlsOf: (lane: string) => string[]): LaneStatus[] {
    const threads = this.threads.all;
    const lanes = [...new Set([...this.#lanes, ...threads.map(({ lane }) => lane)])];
    const queues = lanes.length > 0 ? this.#measureQueues() : undefined;
    return lanes
      .filter((lane) => this.#lanes.includes(lane) || !this.#lanes.some(({ name }) => name === lane.name))
      .map((lane) => {
        const { loggedBytes = 0, sessionBytes = 0 } = queues?.get(lane) ?? {};
        return statusOfLane(lane, urlsOf(lane.name), threads, loggedBytes + sessionBytes);
      });
  }

  stop(stopped: () => void): void {
    this.threads.stop(STOP_MS, stopped);
  }

  get #lanes(): Lane[] {
    return this.data.placement.lanes;
  }

  #announce(): void {
    const { logger } = this.context;
    logger.info(`the lanes are ${this.#lanes.map(({ plan }) => describePlan(plan)).join(', ')}`);
    const elsewhere = [...this.connected.values()].filter(
      ({ line, session }) =>
        !(line instanceof FarLine && (line.thread.lane === session.lane || line.thread.retiredAtMs !== undefined)),
    );
    if (elsewhere.length > 0)
      logger.info(`clients that go to their lanes' threads when they next connect: ${elsewhere.length}`);
  }

  #place(session: Session): void {
    this.data.placement.place(session);
    if (session.lane && this.connected.has(session.clientId)) session.lane.connections++;
  }

  /** A lane's own publishers stop at its limit. Others never wait for it, so it loses a session if they go on. */
  #enforceQueueLimits(): void {
    for (const [lane, { loggedBytes, sessionBytes, largest }] of this.#measureQueues()) {
      if (!lane.measured(loggedBytes, sessionBytes) || !largest) continue;
      this.data.sessions.lose(
        largest,
        `lane ${lane.name} is far past its max_queued_bytes, and this queue was the largest`,
      );
    }
  }

  #measureQueues(): Map<Lane, Queues> {
    const { routing, sessions } = this.data;
    const queues = new Map<Lane, Queues>(
      this.#lanes.map((lane) => [lane, { loggedBytes: routing.tracks.loggedBytes(lane.tracks), sessionBytes: 0 }]),
    );
    for (const session of sessions.clients.values()) {
      const own = session.backlog && session.lane && queues.get(session.lane);
      if (!own) continue;
      own.sessionBytes += session.backlogBytes;
      if (session.backlogBytes > (own.largest?.backlogBytes ?? 0)) own.largest = session;
    }
    return queues;
  }
}

/** Any lane may lose clients to one that has a port, or gain them from it. */
function rulesOf(plans: LanePlan[]): string[] {
  const ported = plans.filter(({ port, tlsPort }) => (port ?? tlsPort) !== undefined).map(({ name }) => name);
  return [
    ...plans.slice(0, -1).map(({ name, users, clientIds }) => JSON.stringify([name, users, clientIds, ported])),
    '',
  ];
}
