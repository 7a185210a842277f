import type { EventView } from '../../wire/http/views.ts';
import type { Context } from '../context.ts';
import type { Directory } from '../routing/tree/directory.ts';

const KEPT_EVENTS = 200;
const NAMED_CLUSTERS = 5;

interface Member {
  id: number;
  identity: string;
  name: string;
}

interface Scene {
  members: readonly Member[];
  parent: string | null;
}

/** What has lately happened to the network. Each broker reads that off its own map, so it costs no traffic. */
export class Chronicle {
  /** The newest first. */
  readonly events: EventView[] = [];
  /** The clusters in reach, as last seen. */
  #scenes = new Map<string, Scene>();
  /** The clusters that were in reach, and are remembered. */
  #lost = new Set<string>();
  #revision = 0;

  constructor(
    private readonly context: Context,
    private readonly directory: Directory,
  ) {}

  tick(): void {
    const { directory } = this;
    if (directory.revision === this.#revision || directory.members(this.context.self.cluster).length === 0) return;
    this.#revision = directory.revision;
    const before = this.#scenes;
    this.#scenes = new Map();
    for (const { cluster, parent } of directory.known) {
      if (directory.reachable(cluster)) this.#scenes.set(cluster, { members: directory.members(cluster), parent });
    }

    const gone = [...before.keys()].filter((cluster) => !this.#scenes.has(cluster));
    const come = [...this.#scenes.keys()].filter((cluster) => !before.has(cluster));
    const back = come.filter((cluster) => this.#lost.delete(cluster));
    this.#lost = new Set([...this.#lost, ...gone].filter((cluster) => directory.current(cluster)));
    this.#noteAll('lost', gone, 'out of reach');
    this.#noteAll('merged', back, 'in reach again');
    const joined = come.filter((cluster) => !back.includes(cluster) && cluster !== this.context.self.cluster);
    this.#noteAll('joined', joined, 'in reach');
    for (const [cluster, scene] of this.#scenes) {
      const earlier = before.get(cluster);
      if (earlier) this.#compare(cluster, earlier, scene);
    }
  }

  #compare(cluster: string, before: Scene, now: Scene): void {
    if (before.parent !== now.parent) {
      this.#note('moved', cluster, `${cluster} is now ${now.parent === null ? 'a root' : `a child of ${now.parent}`}`);
    }
    if (before.members === now.members) return;
    const among = ({ members }: Scene, { identity }: Member): Member | undefined =>
      members.find((member) => member.identity === identity);
    const [former, first] = [before.members[0] as Member, now.members[0] as Member];
    // Only a representative that has met a senior one gives up its office to a broker that was not its member.
    if (among(now, former) && !among(before, first)) {
      this.#note(
        'merged',
        cluster,
        `two parts of ${cluster} have merged: ${first.name} represents it, not ${former.name}`,
      );
      return;
    }
    for (const member of before.members) {
      if (!among(now, member)) this.#note('lost', cluster, `${member.name} is gone from ${cluster}`);
    }
    for (const member of now.members) {
      const earlier = among(before, member);
      if (earlier?.id !== member.id)
        this.#note('joined', cluster, `${member.name} has joined ${cluster}${earlier ? ' again' : ''}`);
    }
    if (first.identity !== former.identity) {
      this.#note('elected', cluster, `${first.name} now represents ${cluster}, after ${former.name}`);
    }
  }

  /** Many at once are one event: a link has failed, or two trees have met. */
  #noteAll(kind: EventView['kind'], clusters: string[], state: string): void {
    const [first] = clusters;
    if (first === undefined) return;
    const more = clusters.length > NAMED_CLUSTERS ? ` and ${clusters.length - NAMED_CLUSTERS} more` : '';
    const names = `${clusters.slice(0, NAMED_CLUSTERS).join(', ')}${more}`;
    this.#note(kind, first, clusters.length === 1 ? `cluster ${names} is ${state}` : `clusters ${names} are ${state}`);
  }

  #note(kind: EventView['kind'], cluster: string, text: string): void {
    if (this.events.unshift({ atMs: this.context.clock.wallMs(), kind, cluster, text }) > KEPT_EVENTS)
      this.events.pop();
  }
}
