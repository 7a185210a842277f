import type { IPublishPacket } from 'mqtt-packet';
import type { Context } from '../../context.ts';
import { CLIENT_ID_PREFIX, type Dialect, type Ending, type Greeting, type Plan, type Remote } from './remote.ts';

const CONNECT_MS = 10_000;
/** A ping follows so many bytes, so that a remote which is only slow to get them is heard from in between. */
const PING_BYTES = 64 * 2 ** 10;
/** 16 kbit/s. What is on its way is given the time that it takes at this rate. */
const SLOWEST_BYTES_PER_MS = 2;

export interface LineEnding extends Ending {
  stage: 'dialling' | 'greeting' | 'open';
  /** This side has given it up. */
  abandoned: boolean;
}

interface LineListener {
  greeted(greeting: Greeting): void;
  heard(): void;
  message(packet: IPublishPacket): void;
  drained(): void;
  ended(ending: LineEnding): void;
}

/** One connection to a remote, and the watch over its life. Any byte from there proves it. */
export class Line {
  readonly remote: Remote;
  #stage: LineEnding['stage'] = 'dialling';
  #keepAliveMs: number;
  #heardAtMs: number;
  #pingedAtMs: number;
  #bytesRead = 0;
  /** The bytes that were written before each unanswered ping, and last those since. */
  readonly #stretches = [0];
  /** What to do at the answer to each of those pings. */
  readonly #sequels: ((() => void) | undefined)[] = [];

  constructor(
    private readonly context: Context,
    plan: Plan,
    readonly dialect: Dialect,
    private readonly listener: LineListener,
  ) {
    const { limits, self, wheel } = context;
    this.#keepAliveMs = plan.keepAliveS * 1000;
    this.#heardAtMs = this.#pingedAtMs = wheel.nowMs;
    const clientId = plan.clientId ?? `${CLIENT_ID_PREFIX}${self.cluster}-${plan.name}`;
    this.remote = plan.dial(
      { dialect, clientId, maxPacketBytes: limits.maxPacketBytes },
      {
        reached: () => {
          this.#stage = 'greeting';
          this.#heardAtMs = wheel.nowMs;
        },
        greeted: (greeting) => {
          this.#stage = 'open';
          if (greeting.keepAliveS) this.#keepAliveMs = Math.min(this.#keepAliveMs, greeting.keepAliveS * 1000);
          listener.greeted(greeting);
        },
        message: (packet) => listener.message(packet),
        ponged: () => {
          if (this.#stretches.length > 1) this.#stretches.shift();
          this.#sequels.shift()?.();
        },
        drained: () => listener.drained(),
        ended: (ending) => listener.ended({ ...ending, stage: this.#stage, abandoned: false }),
      },
    );
  }

  publish(packet: IPublishPacket, bytes: number, answered: (code: number) => void): void {
    this.remote.publish(packet, answered);
    const stretch = (this.#stretches.pop() as number) + bytes;
    this.#stretches.push(stretch);
    if (stretch >= PING_BYTES) this.#ping();
  }

  afterRoundTrip(action: () => void): void {
    this.#ping(action);
  }

  abandon(reason: string): void {
    this.remote.abort();
    this.listener.ended({ reason, stage: this.#stage, abandoned: true });
  }

  tick(): void {
    const { nowMs } = this.context.wheel;
    const open = this.#stage === 'open';
    if (open && this.remote.bytesRead !== this.#bytesRead) {
      this.#bytesRead = this.remote.bytesRead;
      this.#heardAtMs = nowMs;
      this.listener.heard();
    }
    const underWayMs = (this.#stretches[0] as number) / SLOWEST_BYTES_PER_MS;
    const silentMs = nowMs - this.#heardAtMs;
    if (silentMs > (open ? 1.5 * this.#keepAliveMs + underWayMs : CONNECT_MS)) {
      this.abandon(`the remote has not answered for ${Math.round(silentMs / 1000)} s`);
    } else if (open && nowMs - this.#pingedAtMs >= 0.8 * this.#keepAliveMs) this.#ping();
  }

  #ping(sequel?: () => void): void {
    this.#sequels.push(sequel);
    this.#pingedAtMs = this.context.wheel.nowMs;
    this.#stretches.push(0);
    this.remote.ping();
  }
}
