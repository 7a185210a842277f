import { encodeControl } from '../../../wire/link/frames.ts';
import type { Context } from '../../context.ts';
import type { Carrier } from '../streams/carrier.ts';
import { newParcel, PASSING_THROUGH } from '../streams/parcel.ts';
import type { Directory } from '../tree/directory.ts';
import { type Entry, pack } from './entry.ts';
import type { Content, Envelope, Letter } from './letters.ts';
import type { Voter } from './ring.ts';

/** A letter that carries entries, before they are attached. */
type Laden<Type extends Letter['type'] = 'entries' | 'page' | 'offer'> = {
  [Each in Type]: Omit<Content<Each>, 'attachment'>;
}[Type];

export const EVERYBODY = '';

/**
 * Sends letters as parcels, so that they follow fan-out trees and relays as messages do. A letter may be lost, doubled
 * or overtaken. One to this broker itself, or to its cluster, comes back at the end of the turn.
 */
export class Courier {
  constructor(
    private readonly context: Context,
    private readonly directory: Directory,
    private readonly carrier: Carrier,
    private readonly envelope: () => Envelope,
    private readonly receive: (letter: Letter) => void,
  ) {}

  tell({ cluster, identity }: Pick<Voter, 'cluster' | 'identity'>, content: Content): void {
    const letter = this.#seal(content);
    if (identity === this.context.self.identity) this.#loopBack(letter);
    else this.#send(letter, [cluster], identity, []);
  }

  /** To every broker of these clusters. */
  tellAll(clusters: Iterable<string>, content: Content): void {
    const letter = this.#seal(content);
    const distinct = [...new Set(clusters)];
    this.#send(letter, distinct, EVERYBODY, []);
    if (distinct.includes(this.context.self.cluster)) this.#loopBack(letter);
  }

  /** Entries never come back. */
  ship(clusters: Iterable<string>, content: Laden, entries: Entry[], addressee = EVERYBODY): void {
    const attachment = pack(entries, this.context.calendar.nowMs);
    this.#send(this.#seal({ ...content, attachment }), [...new Set(clusters)], addressee, entries);
  }

  #seal(content: Content): Letter {
    return { ...this.envelope(), ...content };
  }

  #loopBack(letter: Letter): void {
    this.context.clock.defer(() => this.receive(letter));
  }

  /** The next cluster by name, where the token is likely to go, is sent to first and directly. */
  #send(letter: Letter, clusters: string[], addressee: string, entries: Entry[]): void {
    const own = this.context.self.cluster;
    const inReach = clusters.filter((cluster) => cluster === own || this.directory.reachable(cluster)).sort();
    const route = [...inReach.filter((cluster) => cluster >= own), ...inReach.filter((cluster) => cluster < own)];
    if (route.length === 0) return;
    const first = entries[0]?.first ?? 1;
    const stops = route.map((cluster) => ({ ...PASSING_THROUGH, cluster, span: 0, first }));
    const count = entries.reduce((sum, entry) => sum + entry.count, 0);
    const laden = entries.length > 0;
    this.carrier.send({
      ...newParcel(this.context, [{ stops, count, messages: encodeControl(letter) }]),
      // Origins take turns on a link. So a token waits behind no backlog, and live entries behind no page.
      origin: laden ? letter.type : 'signals',
      stream: laden ? letter.lineage : '',
      reliable: true,
      repair: letter.type === 'page',
      addressee,
    });
  }
}
