import { CONTROL, encodeControl, type FrameKind, FrameQueue, RELIABLE } from '../../../wire/frames.ts';
import type { Link } from '../../../wire/link.ts';
import type { Dialer, Stream } from '../../../wire/network.ts';
import { Redialer } from '../../../wire/redialer.ts';
import type { Context } from '../../context.ts';
import { call } from './calls.ts';
import type { Directory } from './directory.ts';
import type { Answer, Greeting, Rival } from './messages.ts';

/** Frames that have waited this long for a link are dropped. Repair brings those that matter. */
const MAX_WAIT_MS = 10_000;
/** Asks the other end to finish what it is sending, and close. */
const RETRACT = encodeControl({ type: 'retract' });

export interface PeerListener {
  /** This broker's greeting, for a new call or an answer. */
  greeting(): Greeting;
  up(cluster: string): void;
  down(cluster: string): void;
  frame(cluster: string, frame: Buffer): void;
  taken(rival: Rival): void;
}

/** The one link to another cluster's representative, whichever end dialled, and the frames that wait for it. */
export class Peer {
  link: Link | undefined;
  /** Who is, or last was, at the other end. */
  other: Greeting | undefined;
  /** By address, the calls whose hello has gone out. Only the one to the representative can be welcomed. */
  readonly calls = new Map<string, Link>();
  usedAtMs: number;
  /** Since when a link has been wanted in vain. */
  wantedAtMs: number | undefined;
  #waiting: { frames: FrameQueue; sinceMs: number } | undefined;
  #hint: string | undefined;
  #underWay = new Set<string>();
  /** As the directory last showed it. */
  #listedTenure: string | undefined;
  readonly #redialer: Redialer;

  constructor(
    private readonly context: Context,
    dialer: Dialer,
    private readonly directory: Directory,
    readonly cluster: string,
    private readonly listener: PeerListener,
  ) {
    this.usedAtMs = context.wheel.nowMs;
    this.#listedTenure = directory.current(cluster)?.key;
    this.#redialer = new Redialer(context.clock, dialer, {
      connected: (stream, address) => this.#call(stream, address),
      failed: (reason) => {
        if (context.wheel.nowMs - (this.wantedAtMs ?? Number.POSITIVE_INFINITY) < MAX_WAIT_MS) return;
        context.warnings.warn(`dial ${cluster}`, `cannot reach cluster ${cluster} (${reason}); still trying`);
      },
    });
  }

  /** Dials if there is no link. Whoever wants one calls this again and again. */
  connect(hint?: string): void {
    const { nowMs } = this.context.wheel;
    this.usedAtMs = nowMs;
    this.#hint = hint ?? this.#hint;
    if (this.link) return;
    this.wantedAtMs ??= nowMs;
    const [representative, ...members] = this.directory.current(this.cluster)?.header.members ?? [];
    // If the representative is gone, any member knows its successor.
    const rounds = Math.floor((nowMs - this.wantedAtMs) / 1000);
    const member = rounds > 0 ? members[(rounds - 1) % members.length] : undefined;
    for (const address of [this.#hint, representative?.address, member?.address]) {
      if (address && !this.calls.has(address)) this.#redialer.dial(address);
    }
  }

  /** False if the frame was dropped. */
  send(frame: Buffer, kind: FrameKind): boolean {
    this.usedAtMs = this.context.wheel.nowMs;
    if (this.link) return this.link.send(frame, kind);
    this.#waiting ??= { frames: new FrameQueue(), sinceMs: this.usedAtMs };
    this.connect();
    return this.#waiting.frames.push(frame, kind);
  }

  /** For what is said again and again. It is dropped while one with its key is on the link, and `quietMs` after. */
  sendOnce(frame: Buffer, key: string, quietMs: number): boolean {
    const underWay = this.#underWay;
    if (!this.link) return this.send(frame, RELIABLE);
    if (underWay.has(key)) return false;
    this.usedAtMs = this.context.wheel.nowMs;
    const queued = this.link.sendConfirmed(frame, () => this.context.clock.after(quietMs, () => underWay.delete(key)));
    if (queued) underWay.add(key);
    return queued;
  }

  tick(): void {
    if (this.#waiting && this.context.wheel.nowMs - this.#waiting.sinceMs > MAX_WAIT_MS) this.#waiting = undefined;
    if (this.#waiting) this.connect();
  }

  /** True if the directory has come to show another representative than the one at the other end. */
  followDirectory(): boolean {
    const tenure = this.directory.current(this.cluster)?.key;
    if (tenure === this.#listedTenure) return false;
    this.#listedTenure = tenure;
    // The successor may have been dialled a moment ago, while it was still a member.
    this.#redialer.hurry();
    return tenure !== this.other?.tenure;
  }

  establish(link: Link, other: Greeting): void {
    this.#stopDialling();
    this.link?.destroy('a newer link replaces it');
    this.link = link;
    this.other = other;
    this.#underWay = new Set();
    this.wantedAtMs = this.#hint = undefined;
    link.listener = {
      frame: (frame) => {
        this.usedAtMs = this.context.wheel.nowMs;
        if (!frame.equals(RETRACT)) this.listener.frame(this.cluster, frame);
        else this.#unlink(link, 'it was retracted').close();
      },
      closed: (reason) => this.#unlink(link, reason),
    };
    if (this.#waiting) link.adopt(this.#waiting.frames);
    this.#waiting = undefined;
    this.listener.up(this.cluster);
  }

  /** Gives up an idle link without losing a frame that the other end has just sent. */
  retract(): void {
    this.#stopDialling();
    if (this.link) this.#unlink(this.link, 'it was idle').send(RETRACT, CONTROL);
  }

  /** Sends what is queued on the link, and closes it. */
  close(): void {
    this.#stopDialling();
    this.#waiting = undefined;
    if (this.link) this.#unlink(this.link, 'this broker closed it').close();
  }

  #unlink(link: Link, reason: string): Link {
    if (this.link !== link) return link;
    this.link = undefined;
    this.context.logger.debug(`the link to cluster ${this.cluster} is down: ${reason}`);
    this.listener.down(this.cluster);
    return link;
  }

  #stopDialling(): void {
    this.#redialer.cancel();
    for (const link of this.calls.values()) link.destroy('it is no longer needed');
  }

  #call(stream: Stream, address: string): void {
    const hello = { type: 'hello', to: this.cluster, from: this.listener.greeting() } as const;
    const link = call(this.context.clock, stream, hello, (answer) => {
      this.calls.delete(address);
      if (answer) this.#answered(link, answer);
    });
    this.calls.set(address, link);
  }

  #answered(link: Link, answer: Answer): void {
    if (answer.type === 'welcome') {
      this.establish(link, answer.from);
      return;
    }
    link.destroy('it was turned away');
    if (answer.type === 'elsewhere' && answer.address !== null) this.connect(answer.address);
    if (answer.type === 'taken') this.listener.taken(answer);
  }
}
