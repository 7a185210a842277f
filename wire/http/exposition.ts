import { Counter, Gauge, Registry } from 'prom-client';
import { Text } from './api.ts';

type Labels = Record<string, string | number>;
export type Series = [labels: Labels, value: number];

/** One answer to Prometheus. A name that ends in `_total` is a counter, and any other a gauge. */
export class Exposition {
  readonly #registry = new Registry();

  add(name: string, help: string, given: number | Series[]): void {
    const series: Series[] = typeof given === 'number' ? [[{}, given]] : given;
    const [first] = series;
    if (!first) return;
    const kind = name.endsWith('_total') ? Counter : Gauge;
    const metric = new kind({ name, help, labelNames: Object.keys(first[0]), registers: [this.#registry] });
    for (const [labels, value] of series) metric.inc(labels, value);
  }

  async text(): Promise<Text> {
    return new Text(this.#registry.contentType, await this.#registry.metrics());
  }
}
