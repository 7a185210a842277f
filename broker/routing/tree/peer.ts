import type { FrameKind } from '../../../wire/link/frames.ts';
import type { Link } from '../../../wire/link/link.ts';
import type { Dialer } from '../../../wire/net/network.ts';
import type { Context } from '../../context.ts';
import { Caller } from './caller.ts';
import type { Directory } from './directory.ts';
import { FailBack } from './fail-back.ts';
import type { Answer, Greeting, Rival } from './messages.ts';

/** A link that nobody has asked for in this long is no longer wanted. */
const WANTED_MS = 2000;
const COMPLAINT_MS = 10_000;
const FIRST_COURTING_MS = 1000;
/** What the other addresses get, while the first is not trusted. */
const HEAD_START_MS = 500;
/** How long the representative is dialled alone, and then each member in turn beside it. */
const TURN_MS = 1000;

export interface PeerListener {
  /** This broker's greeting, for a new call or an answer. */
  greeting(): Greeting;
  up(cluster: string): void;
  down(cluster: string): void;
  /** A `late` one came on a link that another has replaced. */
  frame(cluster: string, frame: Buffer, late: boolean): void;
  taken(rival: Rival): void;
}

/** The one link to another cluster's representative, whichever end dialled. It has nothing to do with --peer. */
export class Peer {
  link: Link | undefined;
  /** Who is, or last was, at the other end. */
  other: Greeting | undefined;
  /** The address, if this end dialled the link. */
  dialled: string | undefined;
  /** Why the last call came to nothing. */
  failure: string | undefined;
  usedAtMs: number;
  /** It has carried traffic, or is wanted for that. Most links that a search for a parent leaves behind never do. */
  inService = false;
  readonly caller: Caller;
  #wanted: { sinceMs: number; lastMs: number } | undefined;
  #courted: { atMs: number; pauseMs: number } | undefined;
  #failBack = new FailBack();
  #hint: readonly string[] = [];
  #underWay = new Set<string>();
  /** Retracted, and still finishing what was under way. */
  readonly #retiring = new Set<Link>();
  /** As the directory last showed them. */
  #listed: { tenure: string | undefined; onTree: boolean };

  constructor(
    private readonly context: Context,
    dialer: Dialer,
    private readonly directory: Directory,
    readonly cluster: string,
    private readonly listener: PeerListener,
  ) {
    this.usedAtMs = context.wheel.nowMs;
    this.#listed = { tenure: directory.current(cluster)?.key, onTree: directory.onTree(cluster) };
    this.caller = new Caller(context.clock, dialer, {
      opening: () => ({ type: 'hello', to: cluster, from: listener.greeting(), handover: this.link !== undefined }),
      answered: (link, answer, address) => this.#answered(link, answer, address),
      failed: (reason) => this.#failed(reason),
    });
  }

  /** For how long a link has been wanted in vain. */
  get wantedMs(): number {
    const { nowMs } = this.context.wheel;
    return this.#wanted && nowMs - this.#wanted.lastMs < WANTED_MS ? nowMs - this.#wanted.sinceMs : 0;
  }

  /** Whether a frame that arrives now may have overtaken one on an earlier link. */
  get overlapping(): boolean {
    return this.#retiring.size > 0;
  }

  /** Dials if there is no link. Whoever wants one calls this again and again. */
  connect(hint: readonly string[] = []): void {
    const { nowMs } = this.context.wheel;
    const { wantedMs } = this;
    this.usedAtMs = nowMs;
    if (this.link) return;
    if (hint.length > 0) this.#hint = hint;
    this.#wanted = { sinceMs: nowMs - wantedMs, lastMs: nowMs };
    this.#dial(this.#hint);
    this.#dial(this.directory.addressesOf(this.cluster));
    // If the representative is gone, any member knows its successor.
    const members = this.directory.current(this.cluster)?.header.members.slice(1) ?? [];
    const member = members[Math.floor(nowMs / TURN_MS) % members.length];
    if (member && (wantedMs >= TURN_MS || !this.directory.reachable(this.cluster))) this.caller.dial(member.addresses);
  }

  /**
   * For a link that would be good to have, and may well be impossible. It dials ever more seldom, and not for a single
   * message: the whole network hears of such a link, when it comes and when it goes.
   */
  court(longestPauseMs: number): void {
    const { nowMs } = this.context.wheel;
    this.usedAtMs = nowMs;
    this.inService = true;
    if (this.link) return;
    this.#courted ??= { atMs: nowMs, pauseMs: FIRST_COURTING_MS };
    const { atMs, pauseMs } = this.#courted;
    if (nowMs - atMs < Math.min(pauseMs, longestPauseMs)) return;
    this.#courted = { atMs: nowMs, pauseMs: Math.min(2 * pauseMs, longestPauseMs) };
    this.#dial(this.directory.addressesOf(this.cluster));
  }

  /** False if the frame was dropped. */
  send(frame: Buffer, kind: FrameKind, flow: string): boolean {
    this.usedAtMs = this.context.wheel.nowMs;
    return this.link?.send(frame, kind, flow) ?? false;
  }

  /** For what is said again and again. It is dropped while one with its key is on the link, and `quietMs` after. */
  sendOnce(frame: Buffer, flow: string, key: string, quietMs: number): boolean {
    return !this.#underWay.has(key) && this.sendFor(frame, flow, [key], quietMs);
  }

  /** Sends a frame that makes those with any of these keys needless. */
  sendFor(frame: Buffer, flow: string, keys: string[], quietMs: number): boolean {
    const underWay = this.#underWay;
    const forget = (): void => {
      for (const key of keys) underWay.delete(key);
    };
    const arrived = (): void => void this.context.clock.after(quietMs, forget);
    this.usedAtMs = this.context.wheel.nowMs;
    const queued = this.link?.sendConfirmed(frame, arrived, flow) ?? false;
    if (queued) for (const key of keys) underWay.add(key);
    return queued;
  }

  tick(): void {
    const { nowMs } = this.context.wheel;
    // One frame may take many minutes on a slow link.
    if (this.link?.busy || this.overlapping) this.usedAtMs = nowMs;
    // The end that dialled a second-best address keeps trying the better ones.
    if (!this.other || this.dialled === undefined || !this.#failBack.due(nowMs)) return;
    const { addresses } = this.other;
    this.caller.dial(addresses.slice(0, Math.max(0, addresses.indexOf(this.dialled))));
  }

  /** True if the directory has come to show another representative than the one at the other end. */
  followDirectory(): boolean {
    const before = this.#listed;
    const tenure = this.directory.current(this.cluster)?.key;
    const onTree = this.directory.onTree(this.cluster);
    this.#listed = { tenure, onTree };
    if (tenure !== before.tenure || (onTree && !before.onTree)) this.#wanted = this.#courted = undefined;
    if (tenure === before.tenure) return false;
    // The successor may have been dialled a moment ago, while it was still a member.
    this.caller.hurry();
    return tenure !== this.other?.tenure;
  }

  establish(link: Link, other: Greeting, handover: boolean, dialled?: string): void {
    this.caller.cancel();
    if (handover) this.retract('a better link replaces it');
    else this.link?.destroy('a newer link replaces it');
    for (const earlier of this.#retiring) earlier.handOver(link);
    if (other.tenure !== this.other?.tenure) this.#failBack = new FailBack();
    Object.assign(this, { link, other, dialled, failure: undefined });
    this.#underWay = new Set();
    this.#wanted = this.#courted = undefined;
    this.#hint = [];
    this.#failBack.linked(this.context.wheel.nowMs);
    // A better address may have been dialled a moment ago, and have been just too slow.
    if (dialled !== undefined && other.addresses.indexOf(dialled) > 0) this.caller.hurry();
    link.listener = {
      frame: (frame) => {
        this.usedAtMs = this.context.wheel.nowMs;
        this.listener.frame(this.cluster, frame, this.link !== undefined && this.link !== link);
      },
      retracted: () => {
        this.#retiring.add(link);
        this.#unlink(link, 'it was retracted');
      },
      closed: (reason) => {
        if (!this.#retiring.delete(link)) this.#failBack.broken(this.context.wheel.nowMs);
        this.#unlink(link, reason);
      },
    };
    this.context.logger.debug(`the link to cluster ${this.cluster} is up${dialled ? `, by ${dialled}` : ''}`);
    this.listener.up(this.cluster);
  }

  /** Gives up the link, without losing a frame that either end has sent. */
  retract(reason: string): void {
    const { link } = this;
    this.caller.cancel();
    if (!link) return;
    this.#retiring.add(link);
    this.#unlink(link, reason);
    link.retract();
  }

  /** Retracts without waiting long, so that a process that is stopping ends. */
  close(): void {
    this.retract('this broker closed it');
    for (const link of this.#retiring) link.close();
  }

  #dial(addresses: readonly string[]): void {
    const wary = this.#failBack.holds(this.context.wheel.nowMs) && this.wantedMs < HEAD_START_MS;
    this.caller.dial(addresses, wary && addresses.length > 1 ? addresses.slice(1) : addresses);
  }

  #unlink(link: Link, reason: string): void {
    if (this.link !== link) return;
    this.link = this.dialled = undefined;
    this.context.logger.debug(`the link to cluster ${this.cluster} is down: ${reason}`);
    this.listener.down(this.cluster);
  }

  #answered(link: Link, answer: Answer, address: string): void {
    if (answer.type === 'welcome') {
      this.establish(link, answer.from, answer.from.tenure === this.other?.tenure, address);
      return;
    }
    link.destroy('it was turned away');
    if (answer.type === 'taken') this.listener.taken(answer);
    if (answer.type !== 'elsewhere') return;
    this.#failed(`the broker at ${address} does not represent it`);
    if (answer.addresses.length > 0) this.connect(answer.addresses);
  }

  #failed(reason: string): void {
    const { cluster } = this;
    this.failure = reason;
    if (this.wantedMs < COMPLAINT_MS || this.directory.onTree(cluster)) return;
    this.context.warnings.warn(`dial ${cluster}`, `cannot reach cluster ${cluster} (${reason}); still trying`);
  }
}
