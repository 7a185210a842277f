import type { FanOutView, NetworkView } from '../../../../../wire/http/views.ts';
import { explain, Refusal } from '../api.ts';
import { offerClusters } from '../choices.ts';
import { byId, patch } from '../dom.ts';
import { count, sentence } from '../format.ts';
import { Poll } from '../poll.ts';
import { roleOf } from './roles.ts';

/** The fields for a topic and its origin, and the fan-out tree that they ask for. */
export class FanOutForm {
  tree: FanOutView | undefined;
  readonly #topic = byId<HTMLInputElement>('topic');
  readonly #origin = byId<HTMLSelectElement>('origin');
  readonly #alone = byId<HTMLInputElement>('alone');
  readonly #poll: Poll<FanOutView>;

  constructor(
    via: () => string,
    private readonly changed: () => void,
  ) {
    this.#poll = new Poll({
      page: 'fan-out',
      everyMs: 1000,
      query: () => ({ topic: this.#topic.value, from: this.#origin.value, via: via() }),
      show: (tree) => this.#show(tree, summaryOf(tree)),
      fail: (error) => this.#show(error instanceof Refusal ? undefined : this.tree, explain(error)),
    });
    for (const field of [this.#topic, this.#origin]) field.addEventListener('input', () => this.start());
    this.#alone.addEventListener('change', changed);
  }

  get alone(): boolean {
    return this.#alone.checked;
  }

  offer({ viewer, clusters }: NetworkView): void {
    const others = clusters.filter(({ name }) => name !== viewer?.cluster);
    offerClusters(this.#origin, viewer?.cluster ?? '', viewer ? others : []);
    this.#topic.disabled = this.#origin.disabled = !viewer;
  }

  start(): void {
    this.stop();
    if (this.#topic.value) this.#poll.startAfterTyping();
    else this.#show(undefined, '');
  }

  stop(): void {
    this.#poll.stop();
  }

  #show(tree: FanOutView | undefined, note: string): void {
    this.tree = tree;
    patch(byId('fan-out-note'), note);
    byId('alone-field').hidden = !tree;
    this.changed();
  }
}

function summaryOf(tree: FanOutView): string {
  const { from, subscribers, held, hops, remark } = tree;
  const others = subscribers.filter((name) => name !== from).length;
  const relays = hops.filter(({ to }) => roleOf(tree, to) === 'relay').length;
  const through = relays > 0 ? `, through ${count(relays, 'relay')}` : '';
  const places = [
    subscribers.includes(from) && 'its own subscribers',
    others > 0 && count(others, 'other cluster'),
  ].filter(Boolean);
  return [
    places.length > 0 && `From ${from} it goes to ${places.join(' and ')}${through}.`,
    held.length > 0 && `QoS 1 and 2 are held for ${count(held.length, 'lost cluster')}.`,
    remark && sentence(remark),
  ]
    .filter(Boolean)
    .join(' ');
}
