import type { Context } from '../../context.ts';
import type { Message } from '../../message.ts';
import { Crossings } from '../bridges/crossings.ts';
import { digestOf } from '../bridges/trail.ts';
import type { Data } from '../data.ts';
import type { Session } from '../session.ts';
import { stateTopicOf } from '../system-topics.ts';

/** What it had queued is taken to have come after this pause and two round trips, or at the latest after so long. */
const QUIET_MS = 300;
const LONGEST_MS = 3000;
/** It queues 1,000 messages by default, and sends 20 in a round trip. */
const LONGEST_ROUND_TRIPS = 50;
const MAX_ROUND_TRIP_MS = 2000;
/** Any client may call itself a bridge, and each topic that crosses takes a row on every member. */
const MAX_TOPICS = 100_000;

/** Each knows when its client was last heard, which the next connection needs. */
const crossingsOf = new WeakMap<Session, Crossings>();

/**
 * A Mosquitto that bridges in. On each connection it subscribes anew, and publishes all of its retained messages, also
 * those that it had from here. At QoS 1 and 2 it queues them once more for each attempt to connect that has failed.
 * It reports its state under `$SYS`, where no other client may publish.
 */
export class VisitingBridge {
  /** The topics for which it has shown an old value on this connection. */
  readonly replayed = new Set<string>();
  readonly #crossings: Crossings;
  readonly #stateTopic: string;
  readonly #begunAtMs: number;
  /** From CONNACK to its first packet. */
  #roundTripMs: number | undefined;
  #burstEndsAtMs = -1;
  #reported = false;

  constructor(
    private readonly context: Context,
    private readonly data: Data,
    session: Session,
    resumed: boolean,
  ) {
    this.#crossings = crossingsOf.get(session) ?? new Crossings(context, digestOf(session.clientId), MAX_TOPICS);
    crossingsOf.set(session, this.#crossings);
    this.#crossings.begin(resumed, 'mixed');
    this.#stateTopic = stateTopicOf(session.clientId);
    this.#begunAtMs = context.clock.nowMs();
  }

  heard(): void {
    this.#crossings.heard();
    if (this.#roundTripMs !== undefined) return;
    this.#roundTripMs = Math.min(this.context.clock.nowMs() - this.#begunAtMs, MAX_ROUND_TRIP_MS);
    this.#prolongBurst();
  }

  /** True if that is all that there is to do with the message. */
  absorbs(message: Message): boolean {
    if (message.topic === this.#stateTopic) {
      this.#reported = true;
      this.data.system.setState(this.#stateTopic, message.payload.toString() === '1');
      return true;
    }
    const { topic, qos, retain } = message;
    const bursting = this.#bursting;
    if (bursting) this.#prolongBurst();
    if (!retain) return false;
    const { payload } = message;
    const old =
      this.#crossings.isReplay(topic, payload) || (bursting && qos > 0 && this.#crossings.mayHave(topic, payload));
    if (old && !message.empty) this.replayed.add(topic);
    return old;
  }

  published(message: Message): void {
    if (message.retain) this.#crossings.received(message.topic, message.payload);
  }

  sent(message: Message): void {
    if (message.retain) this.#crossings.sent(message.topic, message.payload);
  }

  /** Whether it has shown on this connection that it has this retained value, or has just been sent it. */
  has(message: Message): boolean {
    return this.#crossings.has(message.topic, message.payload, true);
  }

  /** Its own retained messages follow its SUBSCRIBE, and say which of this broker's it needs. */
  afterReplay(action: () => void): void {
    if (this.#bursting) this.context.wheel.watch(0, () => this.afterReplay(action));
    else action();
  }

  closed(): void {
    if (this.#reported) this.data.system.setState(this.#stateTopic, false);
  }

  get #bursting(): boolean {
    return this.context.wheel.nowMs <= this.#burstEndsAtMs;
  }

  #prolongBurst(): void {
    const { clock, wheel } = this.context;
    const roundTripMs = this.#roundTripMs ?? 0;
    const over = clock.nowMs() - this.#begunAtMs > LONGEST_MS + LONGEST_ROUND_TRIPS * roundTripMs;
    if (!over) this.#burstEndsAtMs = wheel.nowMs + QUIET_MS + 2 * roundTripMs;
  }
}
