import { ByteWriter } from '../../../wire/bytes.ts';
import type { Message } from '../../message.ts';
import type { Run, Stop } from './parcel.ts';
import type { Route } from './routes.ts';

const FULL_BYTES = 64 * 2 ** 10;

/** Gathers published messages into runs, until they are numbered and become a parcel. */
export class Batch {
  readonly #out = new ByteWriter();
  #runs: { route: Route; count: number; start: number }[] = [];
  /** That of all its messages. */
  track = 0;

  get empty(): boolean {
    return this.#out.length === 0;
  }

  get full(): boolean {
    return this.#out.length >= FULL_BYTES;
  }

  add(message: Message, route: Route): void {
    const run = this.#runs.at(-1);
    if (run?.route === route) run.count++;
    else this.#runs.push({ route, count: 1, start: this.#out.length });
    message.write(this.#out, message.qos);
  }

  /** `number` gives so many messages, of so many bytes, their place in the stream to a cluster. */
  take(number: (cluster: string, count: number, bytes: number) => Stop): Run[] {
    const bytes = this.#out.take();
    const runs = this.#runs;
    this.#runs = [];
    return runs.map(({ route, count, start }, index) => {
      const messages = bytes.subarray(start, runs[index + 1]?.start);
      return { stops: route.map((cluster) => number(cluster, count, messages.length)), count, messages };
    });
  }
}
