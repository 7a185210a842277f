import type { Network } from '../../../wire/net/network.ts';
import type { Context } from '../../context.ts';
import { HEARTBEAT_MS } from '../../heartbeat/heartbeat-table.ts';
import { Admissions } from './admissions.ts';
import { Applicant } from './applicant.ts';
import { Beats } from './beats.ts';
import { sortedById } from './ids.ts';
import type { ManagerAddress } from './manager-address.ts';
import type { Beacon, Call, ClusterMessage, Member, Roster, Say } from './messages.ts';
import { type Claimant, outranks } from './rank.ts';
import type { Reach } from './reach.ts';
import { Seeking } from './seeking.ts';
import { Voice } from './voice.ts';

const RETRY_MS = 2000;
/** How long the next in line has to take over. */
const SUCCESSION_MS = 600;

type State =
  | { role: 'offline' }
  | { role: 'seeking'; seeking: Seeking }
  | { role: 'refused'; reason: string; by: string; askedAtMs: number; heardAtMs: number }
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
  readonly reach: Reach;
  #state: State = { role: 'offline' };
  /** The tenures that have been asked to admit this broker. */
  readonly #asked = new Set<string>();
  readonly #beats: Beats;
  readonly #applicant: Applicant;
  readonly #voice: Voice;
  readonly #say: Say;

  constructor(
    private readonly context: Context,
    private readonly network: Network,
    private readonly manager: ManagerAddress,
    private readonly changed: () => void,
  ) {
    this.#voice = new Voice(context, network);
    this.#say = this.#voice.say;
    this.reach = this.#voice.reach;
    this.#applicant = new Applicant(context, manager);
    const roster = (): Roster => this.roster as Roster;
    this.#beats = new Beats(context, this.#say, roster, () => this.#strikeOffFirst());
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
    return this.#state.role === 'refused' ? this.#state.reason : this.reach.fallback.problem;
  }

  /** At the start, and whenever the host's address changes. */
  seek(): void {
    if (this.twin) return;
    this.#sayLeaving();
    const { location } = this.network;
    const seeking =
      location &&
      new Seeking(this.context, this.#say, this.#applicant.seek(location), this.#voice.contacts.all(location.lan));
    this.#enter(seeking ? { role: 'seeking', seeking } : { role: 'offline' });
    seeking?.ask();
  }

  leave(): void {
    this.#sayLeaving();
    this.#enter({ role: 'offline' });
  }

  tick(): void {
    const state = this.#state;
    const { nowMs } = this.context.wheel;
    this.#voice.tick();
    switch (state.role) {
      case 'seeking':
        if (state.seeking.fruitless) this.#found();
        else state.seeking.ask();
        break;
      case 'refused':
        if (nowMs - state.heardAtMs > RETRY_MS) this.seek();
        else if (nowMs - state.heardAtMs > HEARTBEAT_MS && !this.twin) this.#beats.askForBeacon(state.by);
        break;
      case 'member':
        this.#beats.tick();
        break;
      case 'electing':
        if (nowMs - state.sinceMs > SUCCESSION_MS) this.#strikeOffFirst();
        else this.#beats.probe();
        break;
      case 'representative':
        state.admissions.tick();
    }
  }

  /** This member has the tables. If it outranks its representative, a reserve, it asks that one to step down. */
  offerToRepresent(): void {
    const [first, next] = this.members;
    if (this.role !== 'member' || !first || !next || next !== this.me || first.id < next.id) return;
    this.#say({ type: 'claim', tenure: (this.roster as Roster).tenure }, first.lan);
  }

  receive(sender: string, message: ClusterMessage, source: string): void {
    const state = this.#state;
    if (this.twin || ('whom' in message && message.whom !== this.context.self.identity)) return;
    if (message.type === 'beat' && message.probe) this.reach.doubt(sender);
    if (message.type === 'beacon') this.#beacon(sender, message, source);
    else if (message.type === 'roster') this.#follow(message);
    else if (message.type === 'refusal') this.#refused(message, source);
    else if (message.type === 'call') this.#called(message, source);
    else if (message.type === 'answer') this.#voice.contacts.answered(message.peer, sender);
    else if (message.type === 'claim') this.#claimed(sender, message.tenure, source);
    else if (state.role === 'representative') state.admissions.receive(sender, message, source);
    else if (state.role === 'seeking') state.seeking.receive(sender, message, source);
    else if (state.role === 'refused') {
      if (message.type === 'seek') this.#say({ type: 'wait', representative: state.by }, source);
    } else if (this.roster) this.#receiveAsMember(sender, message, source);
  }

  #receiveAsMember(sender: string, message: ClusterMessage, source: string): void {
    const first = this.members[0] as Member;
    if (message.type === 'seek') {
      this.#say({ type: 'wait', representative: first.lan }, source);
      const restarted = message.identity === first.identity && message.address === first.address;
      if (restarted && sender !== first.incarnation) this.#strikeOffFirst();
    } else if (message.type === 'here') {
      if (sender === first.incarnation && this.role === 'member') this.#beats.heard(message);
      else this.#beats.askForBeacon(source);
    } else if (sender !== first.incarnation) return;
    else if (message.type === 'leave' && message.id === first.id) this.#strikeOffFirst();
    else if (message.type === 'resign' && message.tenure === this.roster?.tenure) this.#handOver();
  }

  /** Two representatives that hear of each other exchange beacons, as if by multicast. So does a member with either. */
  #called({ representative, peer, passed }: Call, source: string): void {
    const state = this.#state;
    const own = this.members[0]?.lan;
    if (peer !== undefined) this.#say({ type: 'answer', peer }, source);
    if (representative === own || representative === this.me?.lan) return;
    if (state.role === 'seeking') state.seeking.follow(representative);
    else if (state.role === 'representative') state.admissions.greet(representative);
    else this.#beats.askForBeacon(representative);
    const superior = state.role === 'refused' ? state.by : own;
    if (passed || state.role === 'representative' || superior === undefined || superior === representative) return;
    this.#say({ type: 'call', representative, passed: true }, superior);
  }

  /** The representative steps down first, so that other clusters never meet two. It stays a member throughout. */
  #claimed(sender: string, tenure: string, source: string): void {
    if (tenure !== this.roster?.tenure || sortedById(this.members)[0]?.incarnation !== sender) return;
    if (this.role === 'representative') this.#handOver();
    this.#say({ type: 'resign', tenure }, source);
  }

  #handOver(): void {
    const [first] = this.members;
    const members = sortedById(this.members);
    if (members[0] !== first) this.#elect(members, `${first?.name} represents only when no other can`);
  }

  #beacon(sender: string, beacon: Beacon, source: string): void {
    const state = this.#state;
    const { nowMs } = this.context.wheel;
    if (state.role === 'member' && beacon.tenure === this.roster?.tenure) {
      this.#beats.heard(beacon);
      return;
    }
    if (state.role === 'seeking') state.seeking.heard();
    if (state.role === 'refused') state.heardAtMs = nowMs;
    if (state.role === 'refused' && nowMs - state.askedAtMs < RETRY_MS) return;
    const { location } = this.network;
    if (location && this.#wouldFollow({ ...beacon, incarnation: sender })) {
      this.#asked.add(beacon.tenure);
      this.#say(this.#applicant.join(location, beacon.tenure), source);
    } else if (state.role === 'representative' && beacon.tenure !== this.roster?.tenure) state.admissions.greet(source);
  }

  #wouldFollow(claimant: Claimant): boolean {
    const state = this.#state;
    const rival = state.role === 'electing' ? this.me : this.members[0];
    if (!rival) return state.role !== 'offline';
    const newcomer = state.role === 'representative' && state.admissions.newcomer;
    return outranks(claimant, { ...rival, tenure: (this.roster as Roster).tenure, newcomer });
  }

  #follow(roster: Roster): void {
    const { self, logger } = this.context;
    const { tenure, members } = roster;
    const representative = members[0] as Member;
    const me = members.find(({ incarnation }) => incarnation === self.incarnation);
    if (this.role === 'member' && tenure === this.roster?.tenure) {
      if (roster.view <= this.roster.view) return;
      if (me) this.#enter(this.#state, roster);
      else this.seek();
    } else if (me && this.#asked.has(tenure) && this.#wouldFollow({ ...representative, tenure })) {
      if (this.role === 'representative') this.#say({ type: 'call', representative: representative.lan, passed: true });
      if (me.id !== this.me?.id) this.#sayLeaving();
      logger.info(`in cluster ${self.cluster} with ID ${me.id}; the representative is ${representative.name}`);
      this.#enter({ role: 'member' }, roster);
    }
  }

  #refused({ tenure, reason: cause, twin }: Extract<ClusterMessage, { type: 'refusal' }>, by: string): void {
    if (!this.#asked.has(tenure) || this.role === 'member') return;
    const { self, warnings, wheel } = this.context;
    const reason = `this broker works alone, refused by cluster ${self.cluster} because ${cause}`;
    this.twin = twin;
    warnings.warn('refused', reason);
    this.#sayLeaving();
    this.#enter({ role: 'refused', reason, by, askedAtMs: wheel.nowMs, heardAtMs: wheel.nowMs });
  }

  #found(): void {
    const { location } = this.network;
    if (!location) return;
    const { logger, self, situation } = this.context;
    const cause = `, since none was found on the LAN or at ${situation.peer.join(', ')}`;
    logger.info(`founding cluster ${self.cluster}${situation.peer.length > 0 ? cause : ''}`);
    this.#represent([this.#applicant.founder(location)], true);
  }

  /** The first on the roster is gone: the representative, or the next in line after it. */
  #strikeOffFirst(): void {
    const [gone, ...members] = this.members;
    this.#elect(members, `${gone?.name} is gone`);
  }

  #elect(members: Member[], cause: string): void {
    const { logger, self, wheel } = this.context;
    const mine = members[0] === this.me;
    logger.info(`${cause}; ${mine ? 'this broker' : members[0]?.name} is next to represent ${self.cluster}`);
    if (mine) this.#represent(members);
    else {
      this.#enter({ role: 'electing', sinceMs: wheel.nowMs }, { ...(this.roster as Roster), members });
      this.#beats.probe();
    }
  }

  #represent(members: Member[], founded = false): void {
    const changed = (roster: Roster): void => this.#enter(state, roster);
    const admissions = new Admissions(this.context, this.#say, this.manager, changed, {
      members,
      founded,
      highestSerial: this.#applicant.highestSerial,
    });
    const state: State = { role: 'representative', admissions };
    admissions.start();
  }

  #enter(state: State, roster?: Roster): void {
    if (state !== this.#state) {
      if (this.#state.role === 'representative') this.#state.admissions.stop();
      if (state.role === 'member') this.#asked.clear();
      this.#beats.stop();
    }
    this.#state = state;
    this.roster = roster;
    if (state.role === 'member') {
      this.#beats.watch();
      this.manager.learn(roster?.manager ?? null);
    }
    this.#applicant.saw(roster?.highestSerial ?? 0);
    this.#voice.follow(this.members);
    this.changed();
  }

  #sayLeaving(): void {
    if (this.me) this.#say({ type: 'leave', id: this.me.id });
  }
}
