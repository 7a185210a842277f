import { readShare } from '../../bridge-share.ts';
import type { Context } from '../../context.ts';
import { decodeJson } from '../../ledger/entry.ts';
import type { Message, Pick } from '../../message.ts';
import type { Data } from '../data.ts';
import { Bridge } from './bridge.ts';
import { narrowPicks } from './picks.ts';
import { type HostRecord, hostRecord } from './records.ts';
import type { Plan } from './remote.ts';
import { Spans } from './spans.ts';

/** How long a stop waits for the remote's answers, and then for another member to take over. */
const FINISH_MS = 1000;
const HAND_OVER_MS = 1000;
/** For the messages that were picked for this broker before the others knew. */
const STRAGGLER_MS = 200;
const LOOK_MS = 20;

export interface BridgeStatus {
  name: string;
  /** Without its path. */
  url: string;
  /** The member that runs it. */
  host: string | null;
  connected: boolean;
  /** The version of MQTT, while it is connected. */
  protocol: string | null;
  /** The messages that wait at the host, and at this broker. */
  backlog: number;
  /** Why its last connection ended. It stays after a new one is made. */
  lastError: string | null;
}

/** The bridges that this broker has in its settings, or still has messages for. */
export class Bridges {
  readonly #bridges = new Map<string, Bridge>();
  readonly #spans: Spans;

  constructor(
    private readonly context: Context,
    private readonly data: Data,
  ) {
    this.#spans = new Spans(context, data.routing.site);
    context.ledger.watch('bridge', ({ key }) => this.#bridges.get(key)?.hosting.changed());
  }

  /** The sessions have been restored. */
  start(plans: Plan[]): void {
    for (const plan of plans) this.#open(plan.name, plan);
    for (const name of [...this.data.sessions.bridges.keys()]) this.#open(name, undefined);
  }

  /** Takes off a message the picks of the bridges that it should not cross. */
  narrow(message: Message): void {
    narrowPicks(this.context, this.data.routing, this.#spans, message);
  }

  /** The bridge of this cluster that a group stands for. */
  of(share: string): Bridge | undefined {
    const address = readShare(share);
    return address?.cluster === this.context.self.cluster ? this.#open(address.name, undefined) : undefined;
  }

  /** False if one that was picked here has a full queue. */
  haveRoom(picks: readonly Pick[]): boolean {
    const { limits, self, warnings } = this.context;
    for (const bridge of this.#bridges.values()) {
      if (bridge.backlogBytes < limits.maxQueueBytes) continue;
      if (!picks.some(({ share, broker }) => broker === self.identity && this.of(share) === bridge)) continue;
      const cure = 'get it connected, or raise --max-queue-bytes';
      warnings.warn(
        `room bridge ${bridge.name}`,
        `refusing messages for bridge ${bridge.name}: its queue is full; ${cure}`,
      );
      return false;
    }
    return true;
  }

  tick(): void {
    for (const [name, bridge] of this.#bridges) if (!bridge.tick()) this.#bridges.delete(name);
  }

  /** Finishes what is under way, so that nothing is doubled, and leaves the rest to another member if one takes over. */
  stop(stopped: () => void): void {
    const { clock } = this.context;
    const running = [...this.#bridges.values()].filter(({ runner }) => runner);
    for (const bridge of this.#bridges.values()) bridge.leaving = true;
    for (const { runner } of running) runner?.halt();
    const finished = (): boolean => running.every(({ runner }) => runner?.idle !== false);
    const handedOver = (): boolean => running.every(({ hosting, backlog }) => hosting.successor && backlog === 0);
    this.#until(finished, clock.nowMs() + FINISH_MS, () => {
      for (const bridge of running) {
        bridge.stop();
        bridge.tick();
      }
      if (running.length === 0 || this.data.routing.site.alone) stopped();
      else this.#until(handedOver, clock.nowMs() + HAND_OVER_MS, () => clock.after(STRAGGLER_MS, stopped));
    });
  }

  /** Also of those that only other members have in their settings. */
  status(): { bridges: BridgeStatus[]; problems: string[] } {
    const { ledger, self } = this.context;
    const records = new Map(ledger.all('bridge').map((entry) => [entry.key, decodeJson(hostRecord, entry)]));
    const [bridges, problems]: [BridgeStatus[], string[]] = [[], []];
    for (const name of [...new Set([...records.keys(), ...this.#bridges.keys()])].sort()) {
      const here = this.#bridges.get(name);
      const record = records.get(name);
      const runs = record?.host === self.identity ? here?.runner : this.#isPresent(record);
      const hosted = runs ? record && { ...record, ...here?.runner?.state } : undefined;
      if (!hosted && !here?.plan && !here?.backlog) continue;
      const elsewhere = hosted && hosted.host !== self.identity ? hosted.backlog : 0;
      bridges.push({
        name,
        url: here?.url ?? record?.url ?? '',
        host: hosted?.hostName ?? null,
        connected: Boolean(hosted?.protocol),
        protocol: hosted?.protocol ?? null,
        backlog: elsewhere + (here?.backlog ?? 0),
        lastError: (hosted ?? record)?.lastError ?? null,
      });
      if (hosted?.problem) problems.push(`bridge ${name}: ${hosted.problem}`);
      else if (!hosted && !here?.plan) {
        problems.push(
          `bridge ${name}: no member runs it, so its backlog will be dropped: put it back into the settings`,
        );
      } else if (!hosted && record?.host && record.host !== self.identity)
        problems.push(`bridge ${name}: ${record.hostName}, which ran it, is away`);
    }
    return { bridges, problems };
  }

  #isPresent(record: HostRecord | undefined): boolean {
    return this.data.routing.site.isPresent(this.context.self.cluster, record?.host ?? '');
  }

  #open(name: string, plan: Plan | undefined): Bridge {
    const bridge = this.#bridges.get(name) ?? new Bridge(this.context, this.data, this.#spans, name, plan);
    this.#bridges.set(name, bridge);
    return bridge;
  }

  #until(condition: () => boolean, deadlineMs: number, action: () => void): void {
    const { clock } = this.context;
    if (condition() || clock.nowMs() >= deadlineMs) action();
    else clock.after(LOOK_MS, () => this.#until(condition, deadlineMs, action));
  }
}
