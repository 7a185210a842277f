import type { Sighting } from '../../../../wire/http/views.ts';
import { eventsOf, explain, Refusal, request } from './api.ts';
import { byId, html, patch } from './dom.ts';
import { bytes, count, time } from './format.ts';
import { badge, type Table, tableOf } from './table.ts';

const MAX_ROWS = 200;
const RETRY_MS = 1000;
const RENDER_MS = 200;
const SHOWN_BYTES = 1024;

type Row = Sighting & { serial: number };

const SIGHTINGS: Table<Row> = {
  columns: [
    { title: 'Time', cell: ({ atMs }) => time(atMs) },
    { title: 'Topic', kind: 'code', cell: ({ topic }) => topic },
    { title: 'Payload', kind: 'wide', cell: payloadOf },
    { title: 'Size', kind: 'number', cell: (row) => bytes(row.bytes) },
  ],
  key: ({ serial }) => String(serial),
  empty: 'No message has come yet.',
};

function payloadOf(row: Row): Element {
  return html(
    'div',
    {},
    html('pre', {}, row.text),
    row.retained && badge('plain', 'retained'),
    row.bytes > SHOWN_BYTES && badge('plain', 'cut short'),
    row.skipped > 0 && badge('warn', `${count(row.skipped, 'message')} left out before it`),
  );
}

/** The live view of a topic. */
export class WatchSection {
  readonly #filter = byId<HTMLInputElement>('filter');
  readonly #stop = byId<HTMLButtonElement>('stop');
  readonly #frame = byId('watch-rows');
  #run: AbortController | undefined;
  #rows: Row[] = [];
  #serial = 0;
  #state = '';
  #renderer: number | undefined;

  constructor() {
    byId('watch-form').addEventListener('submit', (event) => {
      event.preventDefault();
      this.#start(this.#filter.value);
    });
    this.#stop.addEventListener('click', () => {
      this.#filter.focus();
      this.close();
    });
  }

  open(): void {}

  /** A watch draws messages over the links as any subscription does, so it does not go on out of sight. */
  close(): void {
    if (this.#run) this.#end('Stopped.');
  }

  disable(): void {
    byId<HTMLFieldSetElement>('watch-fields').disabled = true;
    this.#end('No message passes through the manager. To watch a topic, open the dashboard of any broker.');
  }

  #start(filter: string): void {
    this.close();
    this.#rows = [];
    patch(this.#frame);
    this.#run = new AbortController();
    this.#stop.disabled = false;
    this.#state = 'Subscribing.';
    this.#renderer = window.setInterval(() => this.#render(), RENDER_MS);
    this.#follow(filter, this.#run.signal);
  }

  async #follow(filter: string, stopped: AbortSignal): Promise<void> {
    try {
      const response = await request('watch', { filter }, stopped);
      this.#state = `Watching ${filter}`;
      for await (const sighting of eventsOf<Sighting>(response)) {
        this.#rows = [{ ...sighting, serial: this.#serial++ }, ...this.#rows.slice(0, MAX_ROWS - 1)];
      }
    } catch (error) {
      if (stopped.aborted) return;
      if (error instanceof Refusal && error.status < 500) return this.#end(explain(error));
    }
    this.#state = 'The connection is broken, and messages are missed. Trying again.';
    setTimeout(() => this.#follow(filter, stopped), RETRY_MS);
  }

  #end(reason: string): void {
    this.#run?.abort();
    this.#run = undefined;
    this.#stop.disabled = true;
    clearInterval(this.#renderer);
    if (this.#rows.length === 0) patch(this.#frame);
    patch(byId('watch-note'), reason);
  }

  #render(): void {
    const selection = getSelection();
    const selecting = selection?.type === 'Range' && this.#frame.contains(selection.anchorNode);
    const reading = selecting || this.#frame.scrollTop > 0;
    patch(byId('watch-note'), this.#state, reading && ' (the list stands still while it is scrolled or selected)');
    if (!reading) patch(this.#frame, ...tableOf(SIGHTINGS, { rows: this.#rows, total: this.#rows.length }));
  }
}
