import { type Child, html, svg } from '../dom.ts';
import { memberMark, warning } from './card.ts';

const MIDDLE = { x: 11, y: 7 };

export function legendOf(withFanOut: boolean): Child[] {
  const entry = (text: string, sign: Element): Element =>
    html('li', {}, svg('svg', { width: 22, height: 14, 'aria-hidden': 'true' }, sign), text);
  return [
    entry('representative', memberMark(true, MIDDLE)),
    entry('member', memberMark(false, MIDDLE)),
    entry('tree', svg('path', { class: 'branch', d: 'M1 7h20' })),
    entry('out of reach', svg('path', { class: 'branch lost', d: 'M1 7h20' })),
    entry('problem', warning(MIDDLE)),
    withFanOut && entry('fan-out', svg('path', { class: 'hop', d: 'M1 7h20', 'marker-end': 'url(#tip)' })),
  ];
}
