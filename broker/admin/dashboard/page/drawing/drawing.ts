import { byId, html, patch } from '../dom.ts';
import type { Box, Point } from './layout.ts';
import { legendOf } from './legend.ts';
import { pictureOf, type Scene } from './picture.ts';

const DIRECTIONS: Record<string, Point> = {
  ArrowLeft: { x: -1, y: 0 },
  ArrowRight: { x: 1, y: 0 },
  ArrowUp: { x: 0, y: -1 },
  ArrowDown: { x: 0, y: 1 },
};

/** Shows the picture. It is one stop for the Tab key, and the arrow keys move between its clusters. */
export class Drawing {
  readonly #frame = byId('drawing');
  #boxes = new Map<string, Box>();
  #tabStop = '';

  constructor() {
    this.#frame.addEventListener('keydown', (event) => this.#press(event));
  }

  show(scene: Scene): void {
    const { picture, boxes } = pictureOf(scene, this.#frame.clientWidth);
    this.#boxes = boxes;
    if (!boxes.has(this.#tabStop)) this.#tabStop = [...boxes.keys()][0] ?? '';
    cardIn(picture, this.#tabStop)?.setAttribute('tabindex', '0');
    patch(
      this.#frame,
      boxes.size > 0 ? picture : html('p', { class: 'empty' }, 'There is no cluster yet: start a broker.'),
    );
    patch(byId('legend'), ...legendOf(scene.fanOut !== undefined));
  }

  reveal(name: string): void {
    cardIn(this.#frame, name)?.scrollIntoView({ block: 'nearest', inline: 'nearest' });
  }

  focus(name: string): void {
    cardIn(this.#frame, this.#tabStop)?.setAttribute('tabindex', '-1');
    this.#tabStop = name;
    cardIn(this.#frame, name)?.setAttribute('tabindex', '0');
    cardIn(this.#frame, name)?.focus();
  }

  #press(event: KeyboardEvent): void {
    const card = event.target as SVGElement;
    const from = this.#boxes.get(card.dataset.cluster ?? '');
    const direction = DIRECTIONS[event.key];
    if (!from || event.altKey || event.ctrlKey || event.metaKey) return;
    if (direction) this.focus(nearest(this.#boxes, from, direction) ?? (card.dataset.cluster as string));
    else if (event.key === 'Enter' || event.key === ' ') card.dispatchEvent(new MouseEvent('click', { bubbles: true }));
    else return;
    event.preventDefault();
  }
}

function cardIn(parent: Element, name: string): SVGElement | null {
  return parent.querySelector(`[data-cluster="${CSS.escape(name)}"]`);
}

function nearest(boxes: Map<string, Box>, from: Box, direction: Point): string | undefined {
  const candidates = [...boxes].flatMap(([name, { x, y }]) => {
    const ahead = (x - from.x) * direction.x + (y - from.y) * direction.y;
    const aside = Math.abs((x - from.x) * direction.y + (y - from.y) * direction.x);
    const clear = Math.abs(from.width * direction.x + from.height * direction.y);
    return ahead >= clear ? [{ name, cost: ahead + aside * 1.5 }] : [];
  });
  return candidates.sort((one, other) => one.cost - other.cost)[0]?.name;
}
