import { topicOf } from '../../../topics/services.ts';
import type { Instance } from '../../boundary.ts';
import type { Pick } from '../../message.ts';

interface Login extends Instance {
  picks?: Pick[];
}

/** A service's instances in one cluster. */
interface Crew {
  /** By client id, latest first. One that has moved to another broker has two logins for a moment. */
  logins: Map<string, Login[]>;
  /** The client ids that have yet to have their turn, the next one last. An iterator would keep all that the map has had. */
  due: string[];
}

/** The instances of one service, by cluster, and whose turn it is in each. */
export class Roll {
  /** The cluster that was the nearest on a tick. */
  nearest: { cluster: string; ticks: number } | undefined;
  readonly #crews = new Map<string, Crew>();

  get clusters(): string[] {
    return [...this.#crews.keys()];
  }

  get all(): Instance[] {
    return [...this.#crews.values()].flatMap(({ logins }) => Array.from(logins.values(), ([one]) => one as Instance));
  }

  has(cluster: string): boolean {
    return this.#crews.has(cluster);
  }

  /** One pick, or none. */
  find(cluster: string, instance: string): Pick[] {
    const login = this.#crews.get(cluster)?.logins.get(instance)?.[0];
    if (!login) return [];
    login.picks ??= [{ share: topicOf(login), cluster, broker: login.broker }];
    return login.picks;
  }

  next(cluster: string): Pick[] {
    const crew = this.#crews.get(cluster);
    if (!crew) return [];
    for (;;) {
      if (crew.due.length === 0) crew.due = [...crew.logins.keys()].reverse();
      const picks = this.find(cluster, crew.due.pop() as string);
      if (picks.length > 0) return picks;
    }
  }

  add(login: Instance): void {
    const crew = this.#crews.get(login.cluster) ?? { logins: new Map<string, Instance[]>(), due: [] };
    const same = [login, ...(crew.logins.get(login.instance) ?? [])].sort((a, b) => b.since - a.since);
    crew.logins.set(login.instance, same);
    this.#crews.set(login.cluster, crew);
  }

  delete({ cluster, instance, broker, since }: Instance): void {
    const { logins } = this.#crews.get(cluster) as Crew;
    const others = (logins.get(instance) as Instance[]).filter((one) => one.broker !== broker || one.since !== since);
    if (others.length > 0) logins.set(instance, others);
    else logins.delete(instance);
    if (logins.size === 0) this.#crews.delete(cluster);
  }
}
