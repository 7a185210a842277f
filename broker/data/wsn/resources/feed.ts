import {
  declare,
  type Endpoint,
  NS,
  parseTermination,
  readEndpoint,
  resolveTermination,
  writeSubscribe,
  writeTermination,
} from '../../../../topics/documents/index.ts';
import { type Content, type Markup, type XmlElement, xml } from '../../../../wire/xml/index.ts';
import { type Outcome, readAnswer } from '../soap/answer.ts';
import { callSoap, type Manner, originOf } from '../soap/client.ts';
import type { OperationName } from '../soap/operations.ts';
import { Routine } from '../work/routine.ts';
import { Inlet, type InletState } from './registration.ts';
import { ABANDONED_DAYS } from './resource.ts';

/** A publisher that restarts may forget its subscribers, and does not say so unasked. */
const PROBE_MS = 5 * 60_000;
const MIN_LEASE_MS = 1000;
/** For a publisher whose termination time makes no sense by our clock. */
const USUAL_LEASE_MS = 60_000;
const UNSUBSCRIBE_DAYS = 1;

interface FeedState extends InletState {
  publisher: Endpoint;
  manner: Manner;
  /** Each Subscribe has its own consumer address, so none that a lost answer or a restore hides can double messages. */
  serial: number;
  /** The subscription that stands at the publisher. */
  held?: { manager: Endpoint; consumer: string; leaseMs?: number; spoilt?: boolean };
  /** The publisher cannot pause, so the subscription is ended instead. */
  cannotPause?: boolean;
}

type Held = NonNullable<FeedState['held']>;

/** The broker's subscription to one topic expression at a publisher. It runs while anybody wants those topics. */
export class Feed extends Inlet<FeedState> {
  readonly #routine: Routine = new Routine(this.parts.context.clock, this.parts.turns, {
    step: (signal) => this.#step(signal),
    failed: (reason) => this.#failed(reason),
  });
  #demand = { revision: -1, exists: false };
  /** What the publisher has last agreed to. Undefined after a restart, and while a call may have changed it. */
  #flowing: boolean | undefined;
  /** When to renew, or else to ask whether the subscription is still there. */
  #dueAtMs = 0;
  /** When the publisher ends the subscription by itself. After a restart, the latest that this can be. */
  #lapsesAtMs = this.parts.context.clock.nowMs() + (this.state.held?.leaseMs ?? Infinity);
  #retired = false;

  override get reference(): Endpoint {
    return { address: `${super.reference.address}/${this.state.serial}` };
  }

  override isAt(suffix: string): boolean {
    return !this.#retired && suffix === `/${this.state.serial}`;
  }

  override start(): void {
    this.parts.data.routing.whenReady(() => this.#routine.start());
  }

  /** It outlives its registration by as long as it takes to unsubscribe. */
  override review(): void {
    if (this.#retired) {
      if (this.failingDays >= UNSUBSCRIBE_DAYS) this.abandon('its publisher does not take the Unsubscribe');
      return;
    }
    if (this.failingDays >= ABANDONED_DAYS)
      this.registration?.abandon(`its publisher has failed for ${ABANDONED_DAYS} days`);
    if (this.registration) return;
    this.#retired = true;
    this.start();
    this.#routine.hurry();
  }

  override tick(): void {
    const isDue = this.state.held && this.#dueAtMs <= this.parts.context.clock.nowMs();
    if (this.#demand.exists !== this.#isWanted() || isDue) this.#routine.wake();
  }

  override stop(): Promise<void> {
    return this.#routine.stop();
  }

  protected override release(): void {
    this.#routine.cancel();
  }

  #isWanted(): boolean {
    const { demand } = this.parts.data;
    if (this.#demand.revision !== demand.revision) {
      this.#demand = { revision: demand.revision, exists: this.topics.some((topics) => demand.exists(topics)) };
    }
    return this.#demand.exists;
  }

  async #step(signal: AbortSignal): Promise<boolean> {
    if (this.parts.data.routing.twin) return false;
    this.review();
    const nowMs = this.parts.context.clock.nowMs();
    // Its manager may never answer again, although the publisher does.
    if (this.state.held && this.failure && this.#lapsesAtMs <= nowMs) this.#update({ held: undefined });
    const { held, cannotPause } = this.state;
    const wanted = this.#isWanted();
    const needed = !this.#retired && (wanted || !cannotPause);
    const isDue = this.#dueAtMs <= nowMs;

    if (!held && this.#retired) this.end('its registration has ended');
    else if (!held && needed) await this.#subscribe(signal);
    else if (!held) return this.#settled();
    else if (!needed || held.spoilt || held.consumer !== this.reference.address) await this.#unsubscribe(held, signal);
    else if (isDue && held.leaseMs) await this.#renew(held, held.leaseMs, signal);
    else if (!cannotPause && (isDue || this.#flowing !== wanted)) await this.#setFlow(held, wanted, signal);
    else return this.#settled();
    return true;
  }

  #settled(): false {
    if (this.state.cannotPause && !this.state.held?.leaseMs) this.#dueAtMs = Infinity;
    this.setFailure(undefined);
    this.#routine.succeeded();
    return false;
  }

  async #subscribe(signal: AbortSignal): Promise<void> {
    const { publisher } = this.state;
    this.#update({ serial: Math.max(this.state.serial + 1, this.parts.context.calendar.freshSerial) });
    await this.parts.context.store.synced();
    const consumer = this.reference;
    const outcome = await this.#call(publisher, 'Subscribe', writeSubscribe({ consumer, topics: this.topics }), signal);
    const reference = outcome.kind === 'done' && outcome.content?.child(NS.wsnt, 'SubscriptionReference');
    if (!reference) throw this.#error('Subscribe', outcome);
    const manager = withLogin(readEndpoint(reference), publisher);
    this.#hold({ manager, consumer: consumer.address }, outcome);
    this.#flowing = true;
  }

  async #renew(held: Held, leaseMs: number, signal: AbortSignal): Promise<void> {
    const time = writeTermination('wsnt:TerminationTime', { kind: 'after', months: 0, durationMs: leaseMs });
    const outcome = await this.#manage(held, 'Renew', signal, time);
    if (outcome.kind === 'done') this.#hold(held, outcome, leaseMs);
    else this.#update({ held: { ...held, spoilt: true } });
  }

  async #setFlow(held: Held, flowing: boolean, signal: AbortSignal): Promise<void> {
    this.#flowing = undefined;
    const { kind } = await this.#manage(held, flowing ? 'ResumeSubscription' : 'PauseSubscription', signal);
    if (kind !== 'done') return this.#update({ cannotPause: true, held: { ...held, spoilt: true } });
    this.#flowing = flowing;
    if (!held.leaseMs) this.#dueAtMs = this.parts.context.clock.nowMs() + PROBE_MS;
  }

  async #unsubscribe({ manager }: Held, signal: AbortSignal): Promise<void> {
    const outcome = await this.#call(manager, 'Unsubscribe', request('Unsubscribe'), signal);
    if (outcome.kind === 'unclear') throw this.#error('Unsubscribe', outcome);
    this.#update({ held: undefined });
  }

  /** Gives `done` or `refused`. A lost subscription is a failure, so that a forgetful publisher is not hammered. */
  async #manage(held: Held, operation: OperationName, signal: AbortSignal, content?: Content): Promise<Outcome> {
    const outcome = await this.#call(held.manager, operation, request(operation, content), signal);
    if (outcome.kind === 'done' || outcome.kind === 'refused') return outcome;
    if (outcome.kind === 'unknown') this.#update({ held: undefined });
    throw this.#error(operation, outcome);
  }

  async #call(to: Endpoint, operation: OperationName, body: Markup, signal: AbortSignal): Promise<Outcome> {
    const answer = await callSoap(this.parts.http, { to, manner: this.state.manner, operation, body, signal });
    await this.parts.turns.take();
    return readAnswer(answer);
  }

  /** The lease that is asked for stays as it was first granted, or each round trip would shorten it. */
  #hold(held: Held, { content }: Outcome, askedMs?: number): void {
    const { clock } = this.parts.context;
    const grantedMs = leaseIn(content, clock.wallMs()) ?? askedMs;
    this.#lapsesAtMs = clock.nowMs() + (grantedMs ?? Infinity);
    this.#dueAtMs = clock.nowMs() + Math.min((grantedMs ?? Infinity) / 2, PROBE_MS);
    if (askedMs === undefined) this.#update({ held: { ...held, leaseMs: grantedMs } });
  }

  #update(changes: Partial<FeedState>): void {
    Object.assign(this.state, changes);
    this.save();
  }

  #error(operation: OperationName, { summary }: Outcome): Error {
    return new Error(`${originOf(this.state.publisher)} answers ${operation} with ${summary}: check the publisher`);
  }

  #failed(reason: string): void {
    const { publisher, registration } = this.state;
    this.setFailure(reason);
    this.parts.warnings.warn(
      originOf(publisher),
      `/wsn/registrations/${registration} tries its publisher again: ${reason}`,
    );
  }
}

function request(operation: OperationName, content?: Content): Markup {
  return xml`<wsnt:${operation}${declare('wsnt')}>${content}</wsnt:${operation}>`;
}

/** By the publisher's own clock if it tells the time, since a device's is often wrong. */
function leaseIn(response: XmlElement | undefined, wallMs: number): number | undefined {
  const [endMs, nowMs = wallMs] = ['TerminationTime', 'CurrentTime'].map((name) => {
    const time = parseTermination(response?.child(NS.wsnt, name)?.text.trim() ?? '');
    return time && resolveTermination(time, wallMs);
  });
  if (endMs === undefined) return undefined;
  return endMs > nowMs ? Math.max(MIN_LEASE_MS, Math.round((endMs - nowMs) / 1000) * 1000) : USUAL_LEASE_MS;
}

/** A login in the publisher's address holds for its subscription manager, if that is at the same place. */
function withLogin(manager: Endpoint, publisher: Endpoint): Endpoint {
  const { origin, username, password } = new URL(publisher.address);
  const url = URL.canParse(manager.address) ? new URL(manager.address) : undefined;
  if (!username || url?.origin !== origin || url.username) return manager;
  return { ...manager, address: Object.assign(url, { username, password }).href };
}
