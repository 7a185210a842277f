import { html } from '../dom.ts';

/** A cluster's name, which selects it in the drawing. */
export function clusterButton(cluster: string, text = cluster): Element {
  return html('button', { type: 'button', class: 'link', 'data-cluster': cluster }, text);
}
