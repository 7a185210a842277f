import type { Directory } from '../tree/directory.ts';
import type { Partner, Partners } from './partners.ts';
import type { Replicas } from './replicas.ts';

interface Request {
  /** Of the asking broker's record. */
  version: number;
  /** The first version of the cluster's record that holds it. */
  clusterVersion?: number;
  answer(): void;
}

/**
 * Tells authors how far their records have spread. Each broker confirms, towards a record's author, the lowest
 * version that it and everybody behind it has stored. That is state, not an event, so it survives any change of the tree.
 */
export class Confirmations {
  readonly #changed = new Set<string>();
  /** By the asking broker's record: the oldest and the newest, since an answer covers all earlier requests too. */
  readonly #requests = new Map<string, Request[]>();

  constructor(
    private readonly replicas: Replicas,
    private readonly partners: Partners,
    private readonly directory: Directory,
  ) {}

  touch(key: string): void {
    this.#changed.add(key);
  }

  touchAll(): void {
    for (const { key } of this.replicas.all) this.#changed.add(key);
  }

  confirmed(partner: Partner, versions: [string, number][]): void {
    for (const [key, version] of versions) {
      partner.confirmed.set(key, version);
      this.#changed.add(key);
    }
  }

  /** Sends what has changed. */
  flush(): void {
    const news = new Map<Partner, [string, number][]>();
    for (const key of this.#changed) {
      const partner = this.#towardsAuthor(key);
      const version = this.#storedByAll(key, partner);
      if (!partner?.introduced || version === (partner.told.get(key) ?? 0)) continue;
      partner.told.set(key, version);
      if (!news.has(partner)) news.set(partner, []);
      news.get(partner)?.push([key, version]);
    }
    this.#changed.clear();
    for (const [partner, versions] of news) partner.send({ type: 'confirm', versions });
  }

  forget(key: string): void {
    const { representative, members, neighbours } = this.partners;
    for (const partner of [representative, ...members.values(), ...neighbours.values()]) {
      partner?.confirmed.delete(key);
      partner?.told.delete(key);
    }
  }

  /** Whether all have stored the latest version of a record that this broker writes. */
  isKnown(key: string): boolean {
    return this.#storedByAll(key) === this.replicas.get(key)?.version;
  }

  /** On the representative: `answer` runs once all have stored that version of a broker's record. */
  request(key: string, version: number, answer: () => void): void {
    this.#requests.set(key, [...(this.#requests.get(key)?.slice(0, 1) ?? []), { version, answer }]);
  }

  /**
   * A member that the cluster's record lists is trusted, if it takes over, to have all that was acknowledged.
   * So once a member is no longer waited for, the version that drops it must be known too.
   */
  memberDropped(): void {
    for (const request of [...this.#requests.values()].flat()) request.clusterVersion = undefined;
  }

  dropRequests(): void {
    this.#requests.clear();
  }

  /** The cluster's record, which has the key `tenure`, must hold all that the brokers' records do by now. */
  answerRequests(tenure: string, treeIsSettled: boolean): void {
    for (const [key, requests] of this.#requests) {
      const owner = this.partners.members.get(key);
      const unanswered = requests.filter((request) => {
        if ((this.replicas.get(key)?.version ?? 0) < request.version) return true;
        request.clusterVersion ??= this.replicas.get(tenure)?.version ?? 0;
        const known =
          this.#storedByAll(tenure) >= request.clusterVersion && this.#storedByAll(key, owner) >= request.version;
        if (known && treeIsSettled) request.answer();
        return !(known && treeIsSettled);
      });
      if (unanswered.length > 0 && (owner || this.replicas.authored.has(key))) this.#requests.set(key, unanswered);
      else this.#requests.delete(key);
    }
  }

  #towardsAuthor(key: string): Partner | undefined {
    const replica = this.replicas.get(key);
    const via = replica?.isCluster() ? this.directory.via(replica.header.cluster) : undefined;
    return this.partners.representative ?? (via === undefined ? undefined : this.partners.neighbours.get(via));
  }

  #storedByAll(key: string, except?: Partner): number {
    const replica = this.replicas.get(key);
    const { members, neighbours } = this.partners;
    let lowest = replica?.storedVersion ?? 0;
    for (const partner of [...members.values(), ...(replica?.isCluster() ? neighbours.values() : [])]) {
      if (partner !== except) lowest = Math.min(lowest, partner.confirmed.get(key) ?? 0);
    }
    return lowest;
  }
}
