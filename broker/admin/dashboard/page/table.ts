import type { Rows } from '../../../../wire/http/views.ts';
import { type Child, html } from './dom.ts';
import { number } from './format.ts';

const MAX_ROWS = 200;

export interface Column<Row> {
  title: string;
  kind?: 'number' | 'code' | 'wide';
  cell(row: Row): Child;
}

export interface Table<Row> {
  columns: Column<Row>[];
  key(row: Row): string;
  /** What to say when there is nothing, and nothing is searched for. */
  empty: string;
}

export function tableOf<Row>({ columns, key, empty }: Table<Row>, { rows, total }: Rows<Row>, search = ''): Child[] {
  if (total === 0) return [html('p', { class: 'empty' }, search ? `Nothing matches “${search}”.` : empty)];
  const titles = columns.map(({ title, kind }) => html('th', { scope: 'col', class: kind }, title));
  const cellsOf = (row: Row): Element[] =>
    columns.map(({ title, kind, cell }) => html('td', { class: kind, 'data-title': title }, cell(row)));
  return [
    html(
      'table',
      {},
      html('thead', {}, html('tr', {}, ...titles)),
      html('tbody', {}, ...rows.map((row) => html('tr', { 'data-key': key(row) }, ...cellsOf(row)))),
    ),
    rows.length < total &&
      html('p', { class: 'empty' }, `These are ${rows.length} of ${number(total)}. Search to see the others.`),
  ];
}

/** Searches as the broker does, for what the page has whole. */
export function matching<Row>(all: Row[], search: string, textsOf: (row: Row) => (string | undefined)[]): Rows<Row> {
  const rows = all.filter((row) => textsOf(row).some((text) => text?.toLowerCase().includes(search.toLowerCase())));
  return { rows: rows.slice(0, MAX_ROWS), total: rows.length };
}

export function badge(tone: 'good' | 'warn' | 'bad' | 'plain', text: string): Element {
  return html('span', { class: `badge ${tone}` }, text);
}
