import { isService } from '../../topics/services.ts';
import { MalformedError, NO_BYTES } from '../../wire/bytes.ts';
import type { Delivery, Obstacle, Outcome, Routing } from '../boundary.ts';
import type { Context } from '../context.ts';
import { type Judge, selectorJudge } from '../criteria.ts';
import { Message, NO_PICKS, type Pick, type Qos } from '../message.ts';
import type { Bridges } from './bridges/bridges.ts';
import type { ClientsTable } from './clients-table.ts';
import type { Delays } from './delays.ts';
import type { Groups } from './groups/groups.ts';
import { OrderedTopics } from './ordered-topics.ts';
import type { RestorePoint } from './restore-point.ts';
import type { Replays } from './retained/replays.ts';
import type { Retained } from './retained/retained.ts';
import type { Services } from './services/services.ts';
import type { Session } from './session.ts';
import type { Sessions } from './sessions.ts';
import { SharedPages } from './shared-pages.ts';
import type { Target } from './target.ts';

const NOBODY: readonly Target[] = [];

/** Where a message may end up on this broker. */
export interface Destinations {
  table: ClientsTable;
  sessions: Sessions;
  groups: Groups;
  bridges: Bridges;
  services: Services;
  retained: Retained;
  replays: Replays;
  delays: Delays;
  restorePoint: RestorePoint;
}

/** How messages travel that do not simply go to whoever subscribes: those to services, and those of ordered topics. */
export interface Way {
  /** Says what keeps a message from being sent now, unless it has been `admitted`. */
  address(message: Message, admitted: boolean): Obstacle | undefined;
  send(message: Message, publisher: Session | undefined): Outcome;
}

/** The path of every message: from a door to the routing module, and from either into this broker's sessions. */
export class Distributor implements Delivery {
  readonly ordered: OrderedTopics;
  readonly #sharedPages: SharedPages;
  readonly #message = new Message();

  constructor(
    private readonly context: Context,
    private readonly routing: Routing,
    private readonly here: Destinations,
  ) {
    this.ordered = new OrderedTopics(context, routing, here, this);
    this.#sharedPages = new SharedPages(context.store);
  }

  /** A refused message reaches nobody, so that the client can safely send it again. */
  publish(message: Message, publisher: Session | undefined): Outcome {
    if (message.delayMs > 0) return this.publishAll([message], publisher);
    // No limit of a lane keeps others from hearing that its client is gone.
    const lane = message.will ? undefined : publisher?.lane;
    const way = this.#wayOf(message);
    const outcome =
      lane?.admit(message, publisher as Session) ??
      (way ? publishBy(way, message.copy(), publisher) : this.#publish(message, publisher));
    if (outcome === 'refused') this.context.counters.refused++;
    lane?.account(message, outcome);
    return outcome;
  }

  /** All or none, in one transaction of the store. Nobody is sent any of them at QoS 1 or 2 before that is synced. */
  publishAll(messages: Message[], publisher: Session | undefined): Outcome {
    const lane = publisher?.lane;
    const obstacle =
      messages.map((message) => lane?.admit(message, publisher as Session)).find(Boolean) ?? this.#admit(messages);
    if (obstacle === 'refused') this.context.counters.refused += messages.length;
    const outcome = obstacle ?? this.#spreadAll(messages, publisher);
    if (!obstacle) lane?.pace?.charge(Math.max(0, messages.length - 1));
    for (const message of messages) lane?.account(message, outcome);
    return outcome;
  }

  #spreadAll(messages: Message[], publisher: Session | undefined): Outcome {
    const outcomes = messages.map((message) =>
      message.delayMs > 0 ? this.here.delays.keep(message, publisher) : this.#spreadAdmitted(message, publisher),
    );
    if (outcomes.includes('unordered')) return 'unordered';
    return outcomes.every((outcome) => outcome === 'unwanted') ? 'unwanted' : 'stored';
  }

  /** A delayed message is due. It was acknowledged, so no limit can refuse it now. */
  release(message: Message, publisher: Session | undefined): void {
    const { calendar, counters } = this.context;
    if (message.hasExpired(calendar.nowMs)) {
      counters.outdated++;
      if (message.postmark) this.here.services.post.bounce(message, 'expired');
      return;
    }
    message.track = publisher?.lane?.track ?? 0;
    const way = this.#wayOf(message);
    if (way) way.address(message, true);
    else this.pick(message);
    this.#spreadAdmitted(message, publisher);
  }

  withdrawn(message: Message, pick: Pick): void {
    this.here.services.tracker.withdrawn(message, pick);
  }

  #publish(message: Message, publisher: Session | undefined): Outcome {
    const targets = this.here.table.targets(message.topic);
    this.pick(message);
    const fits = (message.qos === 0 && !message.retain) || this.hasRoom(message, targets);
    return fits ? this.#spread(message, targets, publisher, false) : 'refused';
  }

  #wayOf(message: Message): Way | undefined {
    if (!message.special) return undefined;
    if (message.ordered) return this.ordered;
    return isService(message.topic) ? this.here.services.post : undefined;
  }

  /** Gives a message one broker for each shared group and bridge that is to have it. */
  pick(message: Message): void {
    this.routing.groups.pick(message);
    if (message.picks !== NO_PICKS) this.here.bridges.narrow(message);
  }

  #admit(messages: Message[]): Obstacle | undefined {
    const { delays } = this.here;
    const bytes = messages.reduce((sum, message) => sum + message.bytes, 0);
    if (bytes > this.context.store.spareBytes) return this.#refuse('messages that must be stored') || 'refused';
    for (const message of messages) {
      const delayed = message.delayMs > 0;
      if (delayed && !delays.hasRoom(bytes)) return 'refused';
      // Whoever is online when it is due has nothing to do with who is now.
      if (delayed && isService(message.topic)) continue;
      // Any other meets the limits now, since none can refuse it when it is due.
      const way = this.#wayOf(message);
      const obstacle = way ? way.address(message, false) : this.#obstacle(message);
      if (obstacle) return obstacle;
      if (delayed) message.picks = NO_PICKS;
    }
    return undefined;
  }

  #obstacle(message: Message): Obstacle | undefined {
    this.pick(message);
    return this.hasRoom(message, this.here.table.targets(message.topic)) ? this.routing.obstacle(message) : 'refused';
  }

  #spreadAdmitted(message: Message, publisher: Session | undefined): Outcome {
    const { table, services } = this.here;
    const way = this.#wayOf(message);
    if (!way) return this.#spread(message, table.targets(message.topic), publisher, true);
    const outcome = way.send(message, publisher);
    if (outcome === 'unwanted') services.post.bounce(message, 'offline');
    return outcome;
  }

  /** To other brokers, and then, unless that fails, to the sessions here. */
  #spread(message: Message, targets: readonly Target[], publisher: Session | undefined, admitted: boolean): Outcome {
    const { counters } = this.context;
    const { retain } = message;
    if (retain) this.here.retained.stamp(message);
    const remote = this.routing.publish(message, admitted);
    if (remote === 'refused' || remote === 'deferred') return remote;
    counters.published++;
    if (retain) this.here.retained.keep(message);
    const local = this.distribute(message, targets, publisher, admitted);
    if (retain) return 'stored';
    return local === 'stored' || remote === 'unwanted' ? local : remote;
  }

  deliver(messages: Buffer, skewMs: number, mayWait: boolean, publishedAtMs?: number): number {
    const { calendar, store } = this.context;
    const { table, services, sessions, restorePoint } = this.here;
    const old = publishedAtMs !== undefined && restorePoint.isAfter(publishedAtMs);
    let taken = 0;
    for (let offset = 0; offset < messages.length; offset = this.#message.end, taken++) {
      const message = this.read(this.#message, messages, offset);
      if (!message) continue;
      const targets = message.groupsOnly ? NOBODY : table.targets(message.topic);
      if (mayWait && store.congested) break;
      const tight = mayWait && store.spareBytes < message.bytes;
      if (tight && this.#needsDisk(message, targets)) {
        sessions.makeRoom();
        break;
      }
      message.convertExpiry(skewMs);
      if (message.stamp > 0) calendar.hear(message.stamp);
      // Gated, because after a crash all that follows the synced cursor comes again.
      if (message.groupsOnly && isService(message.topic)) services.receive(message);
      else this.distribute(message, old ? restorePoint.narrow(message, targets) : targets, undefined, true);
    }
    return taken;
  }

  #needsDisk(message: Message, targets: readonly Target[]): boolean {
    const { groups, services } = this.here;
    if (isService(message.topic)) return services.reception.storingSession(message) !== undefined;
    return targets.some(needsDisk) || groups.backlogBytesFor(message) !== undefined;
  }

  /** A batch may have waited, so there is no link to close any more. Its lengths were checked when it came. */
  read(message: Message, messages: Buffer, offset: number): Message | undefined {
    try {
      return message.read(messages, offset, this.context.topics);
    } catch (error) {
      if (!(error instanceof MalformedError)) throw error;
      this.context.warnings.warn('malformed', `skipping a message from another broker: ${error.message}`);
      return undefined;
    }
  }

  holdRanOut(holdS: number, filters: string[] | undefined): void {
    this.here.sessions.holdRanOut(holdS, filters && new Set(filters));
  }

  /** To this broker's sessions alone. A `gated` message is not sent on before the open transaction is synced. */
  distribute(message: Message, targets: readonly Target[], publisher: Session | undefined, gated: boolean): Outcome {
    const { calendar, counters } = this.context;
    const { groups, replays, sessions } = this.here;
    const superseded = message.stamp > 0 && targets.length > 0 && !replays.passing(message);
    if (message.expiresAtMs > 0 && message.hasExpired(calendar.nowMs)) {
      counters.outdated++;
      return 'unwanted';
    }
    let outcome = message.picks === NO_PICKS ? 'unwanted' : groups.deliver(message);
    if (superseded) return outcome;
    const shared = message.qos > 0 ? this.#sharedPages.of(message, targets.length) : undefined;
    const { retain } = message;
    let selects: Judge | undefined;
    for (const target of targets) {
      const { session, select } = target;
      const own = session === publisher;
      if (select) selects ??= selectorJudge(message);
      const grant = select ? select(selects as Judge, own) : own ? target.own : target.grant;
      if (!grant || session.ended) continue;
      const qos = Math.min(message.qos, grant.qos) as Qos;
      message.retain = retain && grant.keepsRetain;
      message.identifiers = grant.identifiers;
      session.deliver(message, qos, gated, shared?.(qos));
      if (outcome !== 'stored') outcome = qos > 0 && session.durable ? 'stored' : 'sent';
      if (qos > 0) sessions.enforceLimit(session);
    }
    message.retain = retain;
    message.identifiers = NO_BYTES;
    return outcome;
  }

  /** A queue may take as much of the disk as is still spare, so one alone leaves room for the rest. */
  hasRoom(message: Message, targets: readonly Target[]): boolean {
    const roomBytes = this.context.store.spareBytes - message.bytes;
    if (message.retain && roomBytes < 0 && (!message.empty || this.context.store.failure)) {
      return this.#refuse('retained messages');
    }
    if (message.qos === 0) return true;
    const groupBytes = message.picks === NO_PICKS ? undefined : this.here.groups.backlogBytesFor(message);
    if (groupBytes !== undefined) {
      if (groupBytes > roomBytes) return this.#refuse('messages for a shared group or a bridge');
      if (!this.here.bridges.haveRoom(message.picks)) return false;
    }
    for (const target of targets) {
      const { session } = target;
      if (session.backlogBytes > roomBytes && needsDisk(target)) return this.#refuse(`messages for ${session.name}`);
    }
    return true;
  }

  #refuse(what: string): false {
    const { store, warnings } = this.context;
    warnings.warn(`room ${what}`, `refusing ${what}: ${store.shortage}`);
    return false;
  }
}

function publishBy(way: Way, message: Message, publisher: Session | undefined): Outcome {
  return way.address(message, false) ?? way.send(message, publisher);
}

function needsDisk({ session, grant }: Target): boolean {
  return grant.qos > 0 && !session.ended && session.queuesOnDisk;
}
