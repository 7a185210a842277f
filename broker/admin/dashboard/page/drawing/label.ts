// SVG neither wraps nor clips a text, so each is measured and cut to its room.
import { svg } from '../dom.ts';
import type { Point } from './layout.ts';

export interface Font {
  size: number;
  weight: number;
}

const ruler = document.createElement('canvas').getContext('2d') as CanvasRenderingContext2D;
const { fontFamily } = getComputedStyle(document.body);

export function widthOf(text: string, { size, weight }: Font): number {
  ruler.font = `${weight} ${size}px ${fontFamily}`;
  return ruler.measureText(text).width;
}

/** `at` is where its middle line starts. */
export function label(text: string, font: Font, at: Point, room: number, kind?: string): Element {
  const attributes = { ...at, class: kind, 'font-size': font.size, 'font-weight': font.weight };
  return svg('text', attributes, shorten(text, font, room));
}

/** In the middle, since long names tend to differ at their ends. */
function shorten(text: string, font: Font, room: number): string {
  const width = widthOf(text, font);
  if (width <= room) return text;
  const letters = [...text];
  for (let kept = Math.floor((letters.length * room) / width); kept > 1; kept--) {
    const short = [...letters.slice(0, Math.ceil(kept / 2)), '…', ...letters.slice(-Math.floor(kept / 2))].join('');
    if (widthOf(short, font) <= room) return short;
  }
  return '…';
}
