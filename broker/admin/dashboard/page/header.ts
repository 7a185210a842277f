import type { NetworkView } from '../../../../wire/http/views.ts';
import { explain, Late, Refusal } from './api.ts';
import { offerClusters } from './choices.ts';
import { byId, type Child, html, patch } from './dom.ts';
import { time } from './format.ts';

/** Whose knowledge the page shows, and whether it is fresh. */
export class Header {
  readonly #via = byId<HTMLSelectElement>('via');
  #last: { program: string; atMs: number } | undefined;

  constructor(viaChanged: () => void) {
    this.#via.addEventListener('change', viaChanged);
  }

  /** On the manager, the cluster whose representative is asked. Empty leaves it to the manager. */
  get via(): string {
    return this.#via.value;
  }

  show({ program, viewer, clusters }: NetworkView): void {
    this.#last = { program, atMs: Date.now() };
    const name = program === 'broker' && viewer ? `${viewer.broker} of ${viewer.cluster}` : 'Manager';
    document.title = `${name} · Skerry`;
    patch(byId('viewer'), name);
    for (const place of document.querySelectorAll('.broker-name')) patch(place, viewer?.broker ?? 'a representative');

    byId('via-field').hidden = program !== 'manager' || !viewer;
    offerClusters(this.#via, this.via ? 'any cluster' : `any (${viewer?.cluster})`, clusters);

    const registryOnly = 'No representative is connected to the manager, so this is only what its registry holds.';
    this.#setState('live', 'Live', !viewer && registryOnly);
  }

  fail(error: unknown): void {
    if (error instanceof Refusal && error.needsLogin) {
      this.#setState(
        'blank',
        'Locked',
        html('strong', {}, `${explain(error)} `),
        'Reload the page with an administrator’s login. To make one, run ',
        html('code', {}, 'skerry user add NAME --admin'),
        ' on a broker’s host.',
      );
      return;
    }
    const last = this.#last;
    if (error instanceof Late && !last) {
      this.#setState('blank', 'Waiting', 'There is no answer yet. If the browser asks, log in as an administrator.');
      return;
    }
    this.#setState(
      last ? 'stale' : 'blank',
      'No answer',
      html('strong', {}, `The ${last?.program ?? 'server'} is not answering. `),
      error instanceof Refusal && `${explain(error)} `,
      last && `What you see is from ${time(last.atMs)}. `,
      'The page keeps trying.',
    );
  }

  #setState(state: 'live' | 'stale' | 'blank', pulse: string, ...banner: Child[]): void {
    document.body.dataset.state = state;
    patch(byId('pulse'), pulse);
    patch(byId('banner'), ...banner);
  }
}
