import type { Context } from '../../context.ts';
import { entryBytes } from '../../ledger/entries.ts';
import type { Entry } from '../../ledger/entry.ts';
import { packEntries } from '../../ledger/packed-entries.ts';
import { justAfter, SLICES_PER_TURN, scanTopics } from '../../ledger/scan.ts';
import type { Canvass } from '../cluster/canvass.ts';
import type { LocalTopics } from '../local-topics.ts';
import type { Position, Pull, Pulled } from '../streams/notices.ts';

const PAGE_BYTES = 256 * 2 ** 10;
const CANVASS_MS = 3000;
/** In a cut, beside the authors: the digest of the local filters that values were withheld for. */
const WITHHELD = 'withheld';

interface Page extends Pick<Pulled, 'done' | 'start' | 'cut'> {
  entries: Entry[];
}

/**
 * Answers for the retained messages of this cluster. An answer is a cut: it holds what each member had published when
 * it was canvassed, and says how far their streams had come then. Whatever is later reaches the asker live.
 */
export class Keeper {
  readonly #answering = new Set<string>();

  constructor(
    private readonly context: Context,
    private readonly canvass: Canvass,
    private readonly local: LocalTopics,
    private readonly positions: (cluster: string) => Position[],
  ) {}

  answer(pull: Pull, send: (pulled: Pulled) => void): void {
    const { from, to, origin, ticket, start } = pull;
    if (this.#answering.has(ticket)) return;
    this.#answering.add(ticket);
    this.canvass.ask({ cluster: from }, CANVASS_MS, (answers, confirmed) => {
      // A page that lacked entries would never be asked for again.
      if (!confirmed) {
        this.#answering.delete(ticket);
        return;
      }
      const cut = this.context.ledger.vector(['cluster']);
      for (const [author, number] of Object.entries(cut))
        cut[author] = Math.min(number, answers.vector[author] ?? number);
      cut[WITHHELD] = this.local.digest;
      const positions = [...answers.positions.filter(({ cluster }) => cluster === from), ...this.positions(from)];
      const page: Page = { entries: [], done: 0, start, cut };
      this.#fill(pull, page, PAGE_BYTES, () => {
        this.#answering.delete(ticket);
        const { entries, ...progress } = page;
        const attachment = packEntries(entries, this.context.calendar.nowMs);
        send({ type: 'pulled', from: to, to: from, origin, ticket, ...progress, positions, attachment });
      });
    });
  }

  /** Over several turns, since a filter may pass over a million topics to find one. */
  #fill(pull: Pull, page: Page, roomBytes: number, filled: () => void): void {
    const { clock, ledger } = this.context;
    let room = roomBytes;
    for (let slices = 0, want = pull.wants[page.done]; want && room > 0; want = pull.wants[page.done]) {
      if (slices++ === SLICES_PER_TURN) {
        clock.defer(() => this.#fill(pull, page, room, filled));
        return;
      }
      const { topics, next } = scanTopics(ledger, 'retained', want.filter, page.start);
      const since = want.since?.[WITHHELD] === page.cut[WITHHELD] ? want.since : undefined;
      ledger.prefetch(['retained'], topics);
      for (const topic of topics) {
        const entry = ledger.get('retained', topic);
        if (!entry || entry.number <= (since?.[entry.author] ?? 0)) continue;
        if (entry.number > (page.cut[entry.author] ?? 0)) continue;
        if (pull.from !== pull.to && this.local.hasRetained(entry)) continue;
        page.entries.push(entry);
        page.start = justAfter(topic);
        room -= entryBytes(entry);
        if (room <= 0) break;
      }
      if (room <= 0) break;
      page.start = next ?? '';
      if (next === undefined) page.done++;
    }
    filled();
  }
}
