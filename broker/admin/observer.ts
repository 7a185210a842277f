import { isTooDeep, isTopic } from '../../topics/filters.ts';
import { isOrdered } from '../../topics/ordered.ts';
import { SetupError } from '../../wire/errors.ts';
import type { FanOutView, NetworkView } from '../../wire/http/views.ts';
import { quote } from '../../wire/quote.ts';
import { VERSION } from '../../wire/version.ts';
import { EVERYTHING } from '../access/client-permit.ts';
import type { Broker } from '../broker.ts';
import { isRouted, mayPublish } from '../data/rights.ts';
import { orderingProblem } from '../routing/ordering/standing.ts';
import type { Figures } from '../routing/survey/messages.ts';
import type { Halt, Trace } from '../routing/trace/trail.ts';
import { Chronicle } from './chronicle.ts';
import { Meter } from './meter.ts';
import { networkOf, type Surveyed, surveyedOf } from './network.ts';

/** A reply to a survey crosses slow links. */
const TOLD_PROBLEMS = 5;
const MAX_TOPIC_BYTES = 65_535;

export interface TraceView extends Trace {
  remark: string | null;
}

/** What an operator sees through this broker. */
export class Observer {
  readonly #meter: Meter;
  readonly #chronicle: Chronicle;

  constructor(private readonly broker: Broker) {
    const { context, router } = broker;
    this.#meter = new Meter(context, router);
    this.#chronicle = new Chronicle(context, router.books.directory);
  }

  tick(): void {
    this.#meter.tick();
    this.#chronicle.tick();
  }

  figures(): Figures {
    const { clock, store, counters } = this.broker.context;
    const { clients, problems } = this.broker.status();
    const { published, delivered, refused, dropped } = counters;
    return {
      version: VERSION,
      wallMs: clock.wallMs(),
      clients,
      totals: { published, delivered, refused, dropped },
      spareBytes: Math.min(Math.max(0, store.spareBytes), Number.MAX_SAFE_INTEGER),
      problems: problems.slice(0, TOLD_PROBLEMS),
      ...this.#meter.read(),
    };
  }

  /** Resolves once the figures of the other brokers are as fresh as they can be had. */
  surveyed(): Promise<void> {
    return new Promise((resolve) => this.broker.router.inquiries.survey.returns.refresh(resolve));
  }

  /** By the replies that have come so far. */
  latest(): { brokers: Surveyed[]; network: NetworkView } {
    const { context, router } = this.broker;
    const brokers = surveyedOf(context, router);
    return { brokers, network: networkOf(context, router, brokers, this.#chronicle.events) };
  }

  async network(): Promise<NetworkView> {
    await this.surveyed();
    return this.latest().network;
  }

  fanOut(topic: string, from = this.broker.context.self.cluster): FanOutView {
    const { context, router } = this.broker;
    const { prospects } = router.inquiries;
    checkTopic(topic);
    if (from !== context.self.cluster && !router.books.directory.reachable(from)) {
      throw new SetupError(`there is no cluster ${quote(from)} in reach: choose another origin`);
    }
    const { clusters, heldClusters, barredClusters, seats } = prospects.takers(topic, from);
    const barred = barredClusters.length > 0 ? `the setting "local" keeps it from ${barredClusters.join(', ')}` : null;
    const nobody = clusters.length + heldClusters.length === 0 ? 'nobody subscribes to it' : null;
    const hops = prospects.hops(topic, from, clusters);
    const remark = barred ?? nobody ?? remarkOn(topic, seats.length > 0);
    return { topic, from, subscribers: clusters.toSorted(), held: heldClusters, hops, remark };
  }

  async trace(topic: string, timeoutMs: number): Promise<TraceView> {
    const { context, router } = this.broker;
    checkTopic(topic);
    const trace = await new Promise<Trace>((resolve) => router.inquiries.tracer.trace(topic, timeoutMs, resolve));
    const { clusters, heldClusters, seats } = router.inquiries.prospects.takers(topic, context.self.cluster);
    const stops = [...this.#refusals(topic, [...clusters, ...heldClusters]), ...trace.stops];
    return { ...trace, stops, remark: this.#isolation ?? remarkOn(topic, seats.length > 0) };
  }

  /** A site that is alone may never have heard of the subscribers that it misses. */
  get #isolation(): string | undefined {
    const { books, representative } = this.broker.router;
    return books.directory.atlas.clusters.length > 1 ? undefined : representative?.problems[0];
  }

  /** A probe passes the limits that would stop a message. */
  #refusals(topic: string, clusters: string[]): Halt[] {
    const { context, router } = this.broker;
    const { membership, streams } = router;
    const why = membership.role === 'offline' ? 'has no address, since its network is down' : 'is in no cluster yet';
    const alone = membership.roster ? undefined : (membership.problem ?? `this broker ${why}`);
    const unordered = isOrdered(topic) ? orderingProblem(router.ordered) : undefined;
    const own = [context.store.problem, alone, unordered].flatMap((reason) =>
      reason ? [{ after: 0, before: null, reason }] : [],
    );
    const full = clusters.filter(
      (cluster) => streams.origin.log.debts.has(cluster) && streams.origin.log.isFull(cluster, 0),
    );
    const fate =
      context.limits.whenLogFull === 'refuse' ? 'QoS 1 and 2 are refused' : 'the oldest messages are dropped';
    return [...own, ...full.map((before) => ({ after: 0, before, reason: `the log for it is full, so ${fate}` }))];
  }
}

function checkTopic(topic: string): void {
  if (!isTopic(topic) || isTooDeep(topic) || Buffer.byteLength(topic) > MAX_TOPIC_BYTES) {
    throw new SetupError(`${quote(topic)} is no topic: give one that can be published to, without + or #`);
  }
  if (!isRouted(topic) || !mayPublish(EVERYTHING, topic)) {
    throw new SetupError(`${quote(topic)} is reserved, or is a service's, and has no fan-out tree`);
  }
}

function remarkOn(topic: string, shared: boolean): string | null {
  if (isOrdered(topic)) return 'an ordered message first waits for its number, and then leaves from a voter';
  return shared ? 'a shared group or a bridge gets each message at only one of its brokers' : null;
}
