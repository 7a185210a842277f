import { TICK_MS } from '../../heartbeat/timing-wheel.ts';
import type { Mailbox } from '../mailbox.ts';
import { Reason } from '../mqtt/codes.ts';
import type { Hosting } from './hosting.ts';
import { Inflow } from './inflow.ts';
import { Line, type LineEnding } from './line.ts';
import { MAX_WINDOW, Outflow } from './outflow.ts';
import type { Parts, Terms } from './parts.ts';
import { explainCode } from './reasons.ts';
import type { HostRecord } from './records.ts';
import { Redial } from './redial.ts';
import type { Greeting } from './remote.ts';
import { Stock } from './stock.ts';

/** MQTT 3.1.1 cannot say how much a broker takes at once. Cloud services commonly take this many. */
const OLD_WINDOW = 100;
const SUBSCRIBE_MS = 30_000;
const REVIEW_MS = 2000;
const CONFIRM_MS = 1000;
const STABLE_MS = 10_000;
/** By then, what had waited at the remote is taken to have come. */
const CAUGHT_UP_MS = 60_000;
/** The remote's retained messages come first, so that both sides end on the same ones. */
const REPLAY_MS = 500;

/** One connection, from its dial to its end. */
interface Attempt {
  line: Line;
  inflow: Inflow;
  greetedAtMs?: number;
  /** Set once the remote has answered for all filters. */
  terms?: Terms;
  granted?: [filter: string, qos: number][];
  stock?: Stock;
  problem?: string;
}

/** A bridge on its host. It keeps a connection to the remote, with the right subscriptions. */
export class Runner {
  readonly outflow: Outflow;
  /** Why the last connection ended. */
  #lastError: string | undefined;
  readonly #redial: Redial;
  #attempt: Attempt | undefined;
  #behindSince = 0;
  #brokeOffReplay = false;
  /** The last connection was given up at its greeting, and had begun a new session. */
  #emptySession = false;
  #halted = false;

  constructor(
    private readonly parts: Parts,
    private readonly hosting: Hosting,
    private readonly mailbox: () => Mailbox,
  ) {
    this.outflow = new Outflow(parts, mailbox);
    this.#redial = new Redial(parts.plan, () => parts.context.newId());
    this.#announce();
  }

  get state(): Pick<HostRecord, 'protocol' | 'problem' | 'lastError'> {
    const attempt = this.#attempt;
    const lastError = this.#lastError ?? this.hosting.record.lastError;
    if (!attempt?.terms) {
      return { protocol: null, problem: this.#lastError ? `it is not connected: ${lastError}` : null, lastError };
    }
    const problem = attempt.problem ?? attempt.inflow.problem ?? this.outflow.problem ?? null;
    return { protocol: attempt.line.dialect === 'v5' ? '5' : '3.1.1', problem, lastError };
  }

  /** Nothing is under way in either direction. */
  get idle(): boolean {
    return this.outflow.inFlight === 0 && !this.#attempt?.inflow.unsynced;
  }

  /** It begins nothing new. */
  halt(): void {
    this.#halted = true;
    this.outflow.halt();
    this.#attempt?.inflow.halt();
  }

  close(): void {
    this.#attempt?.line.remote.close();
    this.#attempt = undefined;
    this.outflow.close(undefined);
    this.parts.spans.set(this.parts.address, undefined);
  }

  tick(): void {
    const { wheel } = this.parts.context;
    const { nowMs } = wheel;
    if (this.#halted) return;
    if (!this.#attempt && nowMs >= this.#redial.dueAtMs) this.#dial();
    this.#attempt?.line.tick();
    // When the parts of a split meet, a former host may withdraw the span, and the remote turn out to be a fellow.
    if (wheel.strikes(REVIEW_MS) && !(this.#attempt && this.#abandonsOwnNetwork(this.#attempt))) this.#announce();
    if (this.#attempt?.greetedAtMs === undefined) return;
    const { line, inflow, terms, stock, greetedAtMs } = this.#attempt;
    const ageMs = nowMs - greetedAtMs;
    const replayed = nowMs - inflow.retainedAtMs >= REPLAY_MS || ageMs >= STABLE_MS;
    inflow.flow();
    this.outflow.pumpSoon();
    if (!inflow.problem) this.parts.echoes.pass(line, TICK_MS);
    const confirm = wheel.strikes(CONFIRM_MS) && this.parts.crossings.confirmation();
    if (confirm) line.afterRoundTrip(confirm);
    if (terms && ageMs >= STABLE_MS) this.#redial.forgive();
    if (ageMs >= CAUGHT_UP_MS) inflow.behindSince = Number.POSITIVE_INFINITY;
    if (this.outflow.caughtUp && replayed) stock?.step(this.mailbox(), this.outflow.fatal);
    if (inflow.needsResend) line.abandon('the remote has sent more than could be kept, and is to send that again');
    else if (!terms && ageMs >= SUBSCRIBE_MS) line.abandon('the remote does not answer its subscriptions');
  }

  #dial(): void {
    const { context, crossings, plan } = this.parts;
    const inflow = Object.assign(new Inflow(this.parts, () => line), { behindSince: this.#behindSince });
    const line: Line = new Line(context, plan, this.#redial.dialect, {
      greeted: (greeting) => this.#greeted(attempt, greeting),
      heard: () => crossings.heard(),
      message: (packet) => inflow.take(packet),
      drained: () => this.outflow.pumpSoon(),
      ended: (ending) => this.#ended(attempt, ending),
    });
    const attempt: Attempt = { line, inflow };
    this.#attempt = attempt;
  }

  /**
   * It subscribes even in a resumed session. The connection that began that may have broken before it could, and only
   * the replay brings what was retained at QoS 0 meanwhile.
   */
  #greeted(attempt: Attempt, greeting: Greeting): void {
    const { context, crossings, echoes, mapping, plan } = this.parts;
    const { line, inflow } = attempt;
    const resumed = greeting.resumed && !this.#emptySession;
    this.#emptySession = !resumed;
    if (!resumed) crossings.forget();
    if (!this.#redial.greeted()) return void line.abandon('the remote is asked once more in a better dialect');
    this.#emptySession = false;
    inflow.broker = greeting.broker;
    if (this.#abandonsOwnNetwork(attempt)) return;
    attempt.greetedAtMs = inflow.retainedAtMs = context.wheel.nowMs;
    if (this.#brokeOffReplay && resumed) inflow.repeatsUntilMs = context.wheel.nowMs + REPLAY_MS;
    if (!resumed) inflow.behindSince = Number.POSITIVE_INFINITY;

    const wanted = mapping.inFilters;
    const had = resumed ? this.hosting.record.filters : [];
    const unwanted = had.filter((filter) => !wanted.includes(filter));
    const grows = wanted.some((filter) => !had.includes(filter));
    if (!resumed && this.hosting.record.filters.length > 0) {
      const loss = 'the remote has not kept its session, so what was published there meanwhile does not come in';
      context.warnings.warn(`bridge ${plan.name} session`, `bridge ${plan.name}: ${loss}`);
    }
    this.hosting.update({ filters: [...wanted, ...unwanted], ...(grows && { since: context.calendar.stamp() }) });
    echoes.begin(line, resumed);
    crossings.begin(resumed, line.dialect === 'plain' ? 'flagged' : 'mixed');

    const qos = Math.min(plan.maxQos, greeting.maxQos ?? 1) as 0 | 1;
    const window = Math.min(greeting.window || (line.dialect === 'v5' ? MAX_WINDOW : OLD_WINDOW), MAX_WINDOW);
    const granted: [string, number][] = [];
    let left = unwanted.length + wanted.length + 1;
    const answered = (): void => {
      if (--left > 0 || this.#halted) return;
      this.hosting.update({ filters: wanted });
      attempt.granted = granted;
      this.#announce();
      this.#open(attempt, { line, qos, window, retains: plan.retain && greeting.retains !== false });
    };
    // One to a packet, since some services take only a few.
    for (const filter of unwanted) line.remote.unsubscribe(filter, answered);
    for (const filter of wanted) {
      line.remote.subscribe(filter, qos, (code) => {
        if (code < Reason.failure) granted.push([filter, code]);
        else attempt.problem = `the remote refuses the filter ${JSON.stringify(filter)} (${explainCode(code)})`;
        answered();
      });
    }
    answered();
  }

  #abandonsOwnNetwork({ line, inflow: { broker } }: Attempt): boolean {
    if (broker === undefined || !this.parts.data.routing.site.knows(broker)) return false;
    line.abandon('the remote is a broker of this same network, which needs no bridge: remove it, or correct its url');
    return true;
  }

  #open(attempt: Attempt, terms: Terms): void {
    const { context, plan } = this.parts;
    attempt.terms = terms;
    if (terms.retains) attempt.stock = new Stock(this.parts);
    this.outflow.open(terms);
    context.logger.info(
      `bridge ${plan.name} is connected to ${this.hosting.record.url} by MQTT ${this.state.protocol}`,
    );
  }

  #ended({ inflow, terms, greetedAtMs }: Attempt, ending: LineEnding): void {
    const { calendar, wheel } = this.parts.context;
    this.#attempt = undefined;
    if (greetedAtMs !== undefined) this.#brokeOffReplay = wheel.nowMs - inflow.retainedAtMs < REPLAY_MS;
    // It may have been dead for a while.
    this.#behindSince = Math.min(inflow.behindSince, calendar.stamp() - 2e6 * this.parts.plan.keepAliveS);
    if (this.outflow.close(ending)) this.#redial.forgive();
    this.#announce();
    if (!this.#redial.ended(ending, wheel.nowMs)) return;
    const subscribing = greetedAtMs !== undefined && !terms && !ending.abandoned;
    this.#lastError = subscribing
      ? `${ending.reason} while subscribing: check that it allows the in filters`
      : ending.reason;
  }

  #announce(): void {
    const { address, mapping, spans } = this.parts;
    spans.set(address, { in: this.#attempt?.granted ?? [], since: this.hosting.record.since, out: mapping.outFilters });
  }
}
