import type { Context } from '../../context.ts';
import { HEARTBEAT_MS, HeartbeatTable } from '../../heartbeat/heartbeat-table.ts';
import { highestSerial, idOf, sortedById } from './ids.ts';
import type { ManagerAddress } from './manager-address.ts';
import type { Beacon, Beat, ClusterMessage, Join, Member, Roster, Say } from './messages.ts';

/** A member that is heard this long after another asked with its identity is not that one's dead predecessor. */
const TWIN_MS = 1000;
/** Longer than it takes to be called by a cluster that names this broker, or for a switch port to start forwarding. */
const NEWCOMER_S = 60;

/** The representative's side of membership, for one tenure: it admits brokers, watches them and keeps the roster. */
export class Admissions {
  #roster: Roster;
  readonly #heartbeats: HeartbeatTable;
  /** Members whose identity somebody else has asked with, by incarnation. */
  readonly #challenged = new Map<string, { atMs: number; alive: boolean }>();
  /** By the uptime. Set for a founder until it admits somebody. */
  #foundedAtS: number | undefined;

  constructor(
    private readonly context: Context,
    private readonly say: Say,
    private readonly manager: ManagerAddress,
    private readonly changed: (roster: Roster) => void,
    { members, highestSerial, founded }: Pick<Roster, 'members' | 'highestSerial'> & { founded: boolean },
  ) {
    this.#foundedAtS = founded ? context.uptime.nowS : undefined;
    this.#roster = { type: 'roster', tenure: context.newId(), view: 0, highestSerial, manager: null, members };
    this.#heartbeats = new HeartbeatTable(context.wheel, (incarnation) => this.#remove(incarnation, 'is lost'));
  }

  /** It has only just founded the cluster and is still alone, so it may well have overlooked a running one. */
  get newcomer(): boolean {
    return this.#foundedAtS !== undefined && this.context.uptime.secondsSince(this.#foundedAtS) < NEWCOMER_S;
  }

  start(): void {
    this.#publish(this.#roster.members);
    this.say({ ...this.#beacon(), probe: true });
  }

  stop(): void {
    this.#heartbeats.watchOnly([]);
  }

  tick(): void {
    if (this.#roster.manager !== (this.manager.current ?? null)) this.#publish(this.#roster.members);
    if (this.context.wheel.strikes(HEARTBEAT_MS)) this.say(this.#beacon());
    for (const { incarnation, identity, lan } of this.#roster.members) {
      if (this.#heartbeats.suspects.has(incarnation)) this.say({ ...this.#beacon(), probe: true, whom: identity }, lan);
    }
  }

  /** Whoever is there joins, or if it represents and outranks this broker, greets back. */
  greet(lan: string): void {
    this.say(this.#beacon(), lan);
  }

  receive(sender: string, message: ClusterMessage, source: string): void {
    const ours = 'tenure' in message && message.tenure === this.#roster.tenure;
    if (message.type === 'seek' || (message.type === 'beat' && !ours)) this.greet(source);
    else if (message.type === 'beat') this.#beat(sender, message, source);
    else if (message.type === 'join' && ours) this.#join(sender, message, source);
    else if (message.type === 'leave' && this.#find(sender)?.id === message.id) this.#remove(sender, 'has left');
  }

  #beat(sender: string, beat: Beat, source: string): void {
    this.#heartbeats.heard(sender);
    const challenge = this.#challenged.get(sender);
    if (challenge && this.context.wheel.nowMs - challenge.atMs >= TWIN_MS) challenge.alive = true;
    if (beat.view !== this.#roster.view) this.say(this.#roster, source);
    if (beat.probe) this.say(this.#beacon(), source);
  }

  #join(sender: string, { applicant, reserve, highestSerial, manager }: Join, source: string): void {
    const { members, tenure } = this.#roster;
    const { limits, logger, self } = this.context;
    const listed = members.find(({ identity }) => identity === applicant.identity);
    const others = members.filter((member) => member !== listed);
    const refuse = (reason: string): void => this.say({ type: 'refusal', tenure, reason, twin: !!listed }, source);

    if (listed?.incarnation === sender && listed.lan === applicant.lan) {
      this.#heartbeats.heard(sender);
      this.say(this.#roster, source);
    } else if (listed && listed.incarnation !== sender && listed.address !== applicant.address) {
      if (!this.#provesAlive(listed)) return;
      refuse(
        `its data directory is a copy of that of its twin ${listed.name} at ${listed.address}: start it with an empty --data`,
      );
    } else if (!listed && others.length >= limits.maxMembers) {
      refuse(
        `it is full with ${others.length} brokers: raise --max-members on them or use another --cluster; until then it keeps asking`,
      );
    } else if (listed?.incarnation !== self.incarnation) {
      const id = idOf(Math.max(this.#roster.highestSerial, highestSerial) + 1, reserve);
      logger.info(`${applicant.name} has joined cluster ${self.cluster} with ID ${id}`);
      this.manager.learn(manager);
      this.#foundedAtS = undefined;
      this.#publish([
        ...others.slice(0, 1),
        ...sortedById([...others.slice(1), { ...applicant, incarnation: sender, id }]),
      ]);
    }
  }

  /** A verdict is used once: the next applicant may be this member's own successor. */
  #provesAlive({ incarnation }: Member): boolean {
    const challenge = this.#challenged.get(incarnation) ?? { atMs: this.context.wheel.nowMs, alive: false };
    if (challenge.alive) this.#challenged.delete(incarnation);
    else this.#challenged.set(incarnation, challenge);
    return challenge.alive || incarnation === this.context.self.incarnation;
  }

  #remove(incarnation: string, how: string): void {
    const { logger, self } = this.context;
    logger.info(`${this.#find(incarnation)?.name}, a member of cluster ${self.cluster}, ${how}`);
    this.#publish(this.#roster.members.filter((member) => member.incarnation !== incarnation));
  }

  #publish(members: Member[]): void {
    this.#roster = {
      ...this.#roster,
      view: this.#roster.view + 1,
      highestSerial: Math.max(this.#roster.highestSerial, highestSerial(members)),
      manager: this.manager.current ?? null,
      members,
    };
    this.#heartbeats.watchOnly(members.slice(1).map(({ incarnation }) => incarnation));
    this.#challenged.clear();
    this.say(this.#roster);
    this.changed(this.#roster);
  }

  #find(incarnation: string): Member | undefined {
    return this.#roster.members.find((member) => member.incarnation === incarnation);
  }

  #beacon(): Beacon {
    const { tenure, view, members } = this.#roster;
    const { id, identity } = members[0] as Member;
    return { type: 'beacon', tenure, view, id, identity, newcomer: this.newcomer || undefined };
  }
}
