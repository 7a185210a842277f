import { encodeControl } from '../../../wire/frames.ts';
import type { Network } from '../../../wire/network.ts';
import type { Context } from '../../context.ts';
import { HEARTBEAT_MS, HeartbeatTable } from '../../heartbeat/heartbeat-table.ts';
import { Admissions } from './admissions.ts';
import type { ManagerAddress } from './manager-address.ts';
import type { Beacon, ClusterMessage, Join, Member, Roster, Say } from './messages.ts';

/** A broker founds the cluster after hearing nothing of one for this long... */
const QUIET_MS = 500;
/** ...or after this long in all, since whoever it hears may not hear it. */
const MAX_SEEK_MS = 4000;
const RETRY_MS = 2000;
/** How long the next in line has to take over. */
const SUCCESSION_MS = 600;

type State =
  | { role: 'offline' }
  | { role: 'seeking'; sinceMs: number; heardAtMs: number }
  | { role: 'refused'; reason: string; askedAtMs: number; heardAtMs: number }
  | { role: 'member' }
  | { role: 'electing'; sinceMs: number }
  | { role: 'representative'; admissions: Admissions };

export type Role = State['role'];

/**
 * Gets this broker into its cluster and keeps it there. One rule joins, follows an election and merges two halves:
 * a broker asks any representative that outranks its own to admit it, and changes sides when the roster comes.
 */
export class Membership {
  /** Undefined in no cluster. During an election, the last one without those struck off. */
  roster: Roster | undefined;
  /** Another running broker has this one's identity. If this one ever joined, it would acknowledge in its name. */
  twin = false;
  #state: State = { role: 'offline' };
  #highestId: number;
  /** The tenures that have been asked to admit this broker. */
  readonly #asked = new Set<string>();
  readonly #heartbeats: HeartbeatTable;
  readonly #startedAtMs: number;

  constructor(
    private readonly context: Context,
    private readonly network: Network,
    private readonly manager: ManagerAddress,
    private readonly changed: () => void,
  ) {
    this.#highestId = context.store.fact<number>('highest_id') ?? 0;
    this.#heartbeats = new HeartbeatTable(context.wheel, () => this.#strikeOffFirst());
    this.#startedAtMs = context.clock.wallMs();
  }

  get role(): Role {
    return this.#state.role;
  }

  get members(): readonly Member[] {
    return this.roster?.members ?? [];
  }

  get me(): Member | undefined {
    return this.members.find(({ incarnation }) => incarnation === this.context.self.incarnation);
  }

  get problem(): string | undefined {
    return this.#state.role === 'refused' ? this.#state.reason : undefined;
  }

  /** At the start, and whenever the host's address changes. */
  seek(): void {
    if (this.twin) return;
    this.#sayLeaving();
    const { nowMs } = this.context.wheel;
    this.#enter(this.network.location ? { role: 'seeking', sinceMs: nowMs, heardAtMs: nowMs } : { role: 'offline' });
    this.#saySeeking();
  }

  leave(): void {
    this.#sayLeaving();
    this.#enter({ role: 'offline' });
  }

  tick(): void {
    const state = this.#state;
    const { nowMs } = this.context.wheel;
    switch (state.role) {
      case 'seeking':
        if (nowMs - state.heardAtMs < QUIET_MS && nowMs - state.sinceMs < MAX_SEEK_MS) this.#saySeeking();
        else this.#found();
        break;
      case 'refused':
        if (nowMs - state.heardAtMs > RETRY_MS) this.seek();
        break;
      case 'member':
        if (this.#heartbeats.suspects.size > 0) this.#beat(true);
        else if (this.context.wheel.strikes(HEARTBEAT_MS)) this.#beat();
        break;
      case 'electing':
        if (nowMs - state.sinceMs > SUCCESSION_MS) this.#strikeOffFirst();
        else this.#beat(true);
        break;
      case 'representative':
        state.admissions.tick();
    }
  }

  receive(sender: string, message: ClusterMessage, source: string): void {
    const state = this.#state;
    if (this.twin) return;
    if (message.type === 'beacon') this.#beacon(message, source);
    else if (message.type === 'roster') this.#follow(message);
    else if (message.type === 'refusal') this.#refused(message);
    else if (state.role === 'representative') state.admissions.receive(sender, message, source);
    else if (state.role === 'seeking') {
      if (message.type === 'wait' || (message.type === 'seek' && this.#yieldsTo(sender, message.startedAtMs))) {
        state.heardAtMs = this.context.wheel.nowMs;
      }
    } else if (this.roster) this.#receiveAsMember(sender, message, source);
  }

  #receiveAsMember(sender: string, message: ClusterMessage, source: string): void {
    const first = this.members[0] as Member;
    if (message.type === 'leave' && sender === first.incarnation && message.id === first.id) this.#strikeOffFirst();
    if (message.type !== 'seek') return;
    this.#say({ type: 'wait' }, source);
    const restarted = message.identity === first.identity && message.address === first.address;
    if (restarted && sender !== first.incarnation) this.#strikeOffFirst();
  }

  /** Of brokers that start together, the earliest founds. Their clocks need not be right, only compared alike. */
  #yieldsTo(sender: string, startedAtMs: number): boolean {
    return startedAtMs === this.#startedAtMs ? sender < this.context.self.incarnation : startedAtMs < this.#startedAtMs;
  }

  #beacon(beacon: Beacon, source: string): void {
    const state = this.#state;
    const { nowMs } = this.context.wheel;
    if (state.role === 'member' && beacon.tenure === this.roster?.tenure) {
      this.#heartbeats.heard((this.members[0] as Member).incarnation);
      if (beacon.probe || beacon.view > this.roster.view) this.#beat();
      return;
    }
    if (state.role === 'seeking' || state.role === 'refused') state.heardAtMs = nowMs;
    if (state.role === 'refused' && nowMs - state.askedAtMs < RETRY_MS) return;
    const applicant = this.#applicant();
    if (!applicant || !this.#wouldFollow(beacon, beacon.tenure)) return;
    this.#asked.add(beacon.tenure);
    const join: Join = {
      type: 'join',
      tenure: beacon.tenure,
      applicant,
      highestId: this.#highestId,
      manager: this.manager.configured ?? null,
    };
    this.#say(join, source);
  }

  #wouldFollow({ id, identity }: Pick<Member, 'id' | 'identity'>, tenure: string): boolean {
    const rival = this.role === 'electing' ? this.me : this.members[0];
    if (!rival) return this.role !== 'offline';
    if (id !== rival.id) return id < rival.id;
    return identity === rival.identity ? tenure < (this.roster as Roster).tenure : identity < rival.identity;
  }

  #follow(roster: Roster): void {
    const { self, logger } = this.context;
    const representative = roster.members[0] as Member;
    const me = roster.members.find(({ incarnation }) => incarnation === self.incarnation);
    if (this.role === 'member' && roster.tenure === this.roster?.tenure) {
      if (roster.view <= this.roster.view) return;
      if (me) this.#enter(this.#state, roster);
      else this.seek();
    } else if (me && this.#asked.has(roster.tenure) && this.#wouldFollow(representative, roster.tenure)) {
      if (me.id !== this.me?.id) this.#sayLeaving();
      logger.info(`in cluster ${self.cluster} with ID ${me.id}; the representative is ${representative.name}`);
      this.#enter({ role: 'member' }, roster);
    }
  }

  #refused({ tenure, reason: cause, twin }: Extract<ClusterMessage, { type: 'refusal' }>): void {
    if (!this.#asked.has(tenure) || this.role === 'member') return;
    const { self, warnings, wheel } = this.context;
    const reason = `this broker works alone, refused by cluster ${self.cluster} because ${cause}`;
    this.twin = twin;
    warnings.warn('refused', reason);
    this.#sayLeaving();
    this.#enter({ role: 'refused', reason, askedAtMs: wheel.nowMs, heardAtMs: wheel.nowMs });
  }

  #found(): void {
    const applicant = this.#applicant();
    if (!applicant) return;
    this.context.logger.info(`founding cluster ${this.context.self.cluster}`);
    this.#represent([{ ...applicant, incarnation: this.context.self.incarnation, id: this.#highestId + 1 }]);
  }

  /** The first on the roster is gone: the representative, or the next in line after it. */
  #strikeOffFirst(): void {
    const { logger, self, wheel } = this.context;
    const [gone, ...members] = this.members;
    const mine = members[0] === this.me;
    logger.info(
      `${gone?.name} is gone; ${mine ? 'this broker' : members[0]?.name} is next to represent ${self.cluster}`,
    );
    if (mine) this.#represent(members);
    else {
      this.#enter({ role: 'electing', sinceMs: wheel.nowMs }, { ...(this.roster as Roster), members });
      this.#beat(true);
    }
  }

  #represent(members: Member[]): void {
    const changed = (roster: Roster): void => this.#enter(state, roster);
    const admissions = new Admissions(this.context, this.#say, this.manager, changed, {
      members,
      highestId: this.#highestId,
    });
    const state: State = { role: 'representative', admissions };
    admissions.start();
  }

  #enter(state: State, roster?: Roster): void {
    if (state !== this.#state) {
      if (this.#state.role === 'representative') this.#state.admissions.stop();
      if (state.role === 'member') this.#asked.clear();
      this.#heartbeats.watchOnly([]);
    }
    this.#state = state;
    this.roster = roster;
    if (state.role === 'member') {
      this.#heartbeats.watchOnly([(this.members[0] as Member).incarnation]);
      this.manager.learn(roster?.manager ?? null);
    }
    if (roster && roster.highestId > this.#highestId) {
      this.#highestId = roster.highestId;
      this.context.store.saveFact('highest_id', roster.highestId);
    }
    this.changed();
  }

  #applicant(): Join['applicant'] | undefined {
    const { identity, name } = this.context.self;
    const { location } = this.network;
    return location && { identity, name, address: location.address, lan: location.lan };
  }

  #beat(probe?: true): void {
    const { tenure, view, members } = this.roster as Roster;
    this.#say({ type: 'beat', tenure, view, probe }, members[0]?.lan);
  }

  #saySeeking(): void {
    const address = this.network.location?.address;
    if (address)
      this.#say({ type: 'seek', identity: this.context.self.identity, address, startedAtMs: this.#startedAtMs });
  }

  #sayLeaving(): void {
    if (this.me) this.#say({ type: 'leave', id: this.me.id });
  }

  readonly #say: Say = (message, lan) => {
    if (lan === undefined) this.network.multicast(encodeControl(message));
    else this.network.unicast(encodeControl(message), lan);
  };
}
