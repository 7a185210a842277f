import { setTimeout as sleep } from 'node:timers/promises';
import { ignore } from '../../../../wire/ignore.ts';
import type { Markup } from '../../../../wire/xml/index.ts';
import type { Message } from '../../../message.ts';
import { Mailbox } from '../../mailbox.ts';
import { ABANDONED_DAYS, DAY_S, Resource, type State } from './resource.ts';

const MAX_PULLED_BYTES = 2 ** 20;
const SAVE_EVERY_S = 3600;
/** A disk may fail just as a pull begins to wait for it, and all later pulls wait for that one. */
const SYNC_PATIENCE_MS = 1000;

interface PullPointState extends State {
  /** By the uptime. */
  pulledAtS: number;
}

/** Keeps notifications until its owner fetches them. */
export class PullPoint extends Resource<PullPointState> {
  /** Told once, when messages have been taken out. */
  readonly awaitingRoom = new Set<() => void>();
  readonly #mailbox = Mailbox.open(this.parts.context, this.parts.data, this.path, this.state.user, {
    arrived: ignore,
    lost: () => this.end('it was lost'),
  });
  #lastPull: Promise<void> = Promise.resolve();

  /**
   * All or none. False if there is no room. What is `moved` from another mailbox takes no more of the disk, and the way
   * through here is the only one to free that, so some may pass however full the disk is.
   */
  put(messages: Message[], moved = false): boolean {
    const passes = moved && this.#mailbox.session.backlogBytes === 0 && !this.parts.context.store.failure;
    if (!passes && !this.#mailbox.hasRoom(messages.reduce((sum, { bytes }) => sum + bytes, 0))) return false;
    for (const message of messages) this.#mailbox.put(message);
    return true;
  }

  /** The messages leave only if `send` says that they went out. Pulls take turns, so no two get the same. */
  pull(count: number, send: (messages: Markup[]) => Promise<boolean>): Promise<void> {
    const { uptime } = this.parts.context;
    if (uptime.secondsSince(this.state.pulledAtS) >= SAVE_EVERY_S) {
      this.state.pulledAtS = uptime.nowS;
      this.save();
    }
    const pull = this.#lastPull.then(() => this.#pull(count, send));
    this.#lastPull = pull.catch(ignore);
    return pull;
  }

  override review(): void {
    if (this.parts.context.uptime.secondsSince(this.state.pulledAtS) < ABANDONED_DAYS * DAY_S) super.review();
    else this.abandon(`nobody has asked for its messages in ${ABANDONED_DAYS} days`);
  }

  override tick(): void {
    if (this.#mailbox.stalled) this.#mailbox.rest();
  }

  protected override release(cause: string): void {
    this.#mailbox.end(cause);
  }

  async #pull(count: number, send: (messages: Markup[]) => Promise<boolean>): Promise<void> {
    const { context, renderer, turns } = this.parts;
    await turns.take();
    // What has just been put in can be read only once it is on the disk.
    if (!context.store.failure)
      await Promise.race([context.store.synced(), sleep(SYNC_PATIENCE_MS, undefined, { ref: false })]);
    await turns.take();
    const letters = this.ended ? [] : this.#mailbox.peek(count, MAX_PULLED_BYTES);
    const messages: Markup[] = [];
    for (const { message } of letters) messages.push(await renderer.notificationMessage(message));
    if (!(await send(messages)) || letters.length === 0) return;
    this.#mailbox.settle(letters);
    context.counters.delivered += letters.length;
    for (const tell of this.awaitingRoom) tell();
    this.awaitingRoom.clear();
  }
}
