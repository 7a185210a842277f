import type { Context } from '../../context.ts';
import { HEARTBEAT_MS, HeartbeatTable } from '../../heartbeat/heartbeat-table.ts';
import type { Beacon, Member, Roster, Say } from './messages.ts';

/** A member's end of the heartbeats: it beats to the first on its roster, and watches that one. */
export class Beats {
  readonly #heartbeats: HeartbeatTable;

  constructor(
    private readonly context: Context,
    private readonly say: Say,
    private readonly roster: () => Roster,
    lost: () => void,
  ) {
    this.#heartbeats = new HeartbeatTable(context.wheel, lost);
  }

  watch(): void {
    this.#heartbeats.watchOnly([this.#first.incarnation]);
  }

  stop(): void {
    this.#heartbeats.watchOnly([]);
  }

  tick(): void {
    if (this.#heartbeats.suspects.size > 0) this.probe();
    else if (this.context.wheel.strikes(HEARTBEAT_MS)) this.#beat();
  }

  heard({ view, probe }: Pick<Beacon, 'view' | 'probe'>): void {
    this.#heartbeats.heard(this.#first.incarnation);
    if (probe || view > this.roster().view) this.#beat();
  }

  probe(): void {
    this.#beat({ probe: true, whom: this.#first.identity });
  }

  /** A representative answers a beat that is not for its tenure with its beacon. */
  askForBeacon(lan: string): void {
    this.say({ type: 'beat', tenure: '', view: 0 }, lan);
  }

  get #first(): Member {
    return this.roster().members[0] as Member;
  }

  #beat(probing?: { probe: true; whom: string }): void {
    const { tenure, view } = this.roster();
    this.say({ type: 'beat', tenure, view, ...probing }, this.#first.lan);
  }
}
