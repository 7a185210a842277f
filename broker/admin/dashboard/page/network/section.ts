import type { NetworkView } from '../../../../../wire/http/views.ts';
import { byId, patch } from '../dom.ts';
import { Drawing } from '../drawing/drawing.ts';
import { count } from '../format.ts';
import { matching } from '../table.ts';
import { detailsOf } from './details.ts';
import { FanOutForm } from './fan-out.ts';
import { linkTable } from './links.ts';
import { awayList, eventList, problemList } from './notices.ts';
import { summaryOf } from './summary.ts';

/** The drawing and all around it, and which cluster is selected or searched for. */
export class NetworkSection {
  readonly #root = byId('network-section');
  readonly #find = byId<HTMLInputElement>('find');
  readonly #linkSearch = byId<HTMLInputElement>('links-search');
  readonly #drawing = new Drawing();
  readonly #fanOut: FanOutForm;
  #view: NetworkView | undefined;
  #selected: string | undefined;

  constructor(via: () => string) {
    this.#fanOut = new FanOutForm(via, () => this.#render());
    addEventListener('resize', () => this.#render());
    this.#linkSearch.addEventListener('input', () => this.#render());
    this.#find.addEventListener('input', () => {
      this.#render();
      this.#drawing.reveal(this.#found()?.[0] ?? '');
    });
    this.#find.addEventListener('keydown', ({ key }) => {
      const [first] = this.#found() ?? [];
      if (key === 'Enter' && first !== undefined) this.#select(first);
    });
    this.#root.addEventListener('click', ({ target }) => this.#click(target as Element));
    this.#root.addEventListener('keydown', ({ key, target }) => {
      if (key === 'Escape' && !(target instanceof HTMLInputElement)) this.#deselect();
    });
  }

  open(): void {
    this.#fanOut.start();
    this.#render();
  }

  close(): void {
    this.#fanOut.stop();
  }

  show(view: NetworkView): void {
    this.#view = view;
    this.#fanOut.offer(view);
    this.#render();
  }

  #click(target: Element): void {
    const name = target.closest('[data-cluster]')?.getAttribute('data-cluster');
    if (target.closest('.close, .card[aria-pressed="true"]')) this.#deselect();
    else if (name) this.#select(name);
  }

  #select(name: string): void {
    this.#selected = name;
    this.#render();
    this.#drawing.focus(name);
    byId('details').querySelector('h2')?.scrollIntoView({ block: 'nearest' });
  }

  #deselect(): void {
    if (this.#selected !== undefined) this.#drawing.focus(this.#selected);
    this.#selected = undefined;
    this.#render();
  }

  #found(): string[] | undefined {
    const search = this.#find.value.trim();
    if (!search || !this.#view) return undefined;
    const { rows } = matching(this.#view.clusters, search, (one) => [one, ...one.members].map(({ name }) => name));
    return rows.map(({ name }) => name);
  }

  #render(): void {
    const view = this.#view;
    if (!view || this.#root.hidden) return;
    const [fanOut, selected, found] = [this.#fanOut.tree, this.#selected, this.#found()];
    const cluster = view.clusters.find(({ name }) => name === selected);
    this.#drawing.show({ view, fanOut, alone: this.#fanOut.alone, selected, found });
    patch(byId('find-note'), found && noteOn(found));
    patch(byId('summary'), ...summaryOf(view));
    patch(byId('details'), ...(cluster ? detailsOf(cluster, view, fanOut) : []));
    patch(byId('problems'), ...problemList(view));
    patch(byId('away'), ...awayList(view));
    patch(byId('events'), ...eventList(view));
    patch(byId('links-rows'), ...linkTable(view, this.#linkSearch.value));
  }
}

function noteOn(found: string[]): string {
  if (found.length === 0) return 'No cluster or broker has such a name.';
  return `Found ${count(found.length, 'cluster')}. Enter selects ${found[0]}.`;
}
