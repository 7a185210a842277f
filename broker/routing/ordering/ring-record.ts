import { decodeControl, encodeControl } from '../../../wire/link/frames.ts';
import type { Context } from '../../context.ts';
import { type Ring, ring as ringSchema, supersedes } from './ring.ts';

/**
 * Keeps the established ring in the ledger, where every broker finds it: so nobody founds a second, and two that were
 * founded apart meet. The latest writer wins there, so a voter that knows better writes again.
 */
export class RingRecord {
  #listed: Ring | undefined;

  constructor(
    private readonly context: Context,
    learned: (ring: Ring) => void,
  ) {
    const read = (value: Buffer): void => {
      this.#listed = parse(value);
      if (this.#listed) learned(this.#listed);
    };
    const entry = context.ledger.get('ring', '');
    if (entry) context.clock.defer(() => read(entry.value));
    context.ledger.watch('ring', ({ value }) => read(value));
  }

  list(ring: Ring): void {
    if (!supersedes(ring, this.#listed)) return;
    this.#listed = ring;
    this.context.ledger.put({ kind: 'ring', key: '', value: encodeControl(ring) });
  }
}

function parse(value: Buffer): Ring | undefined {
  try {
    return decodeControl(ringSchema, value);
  } catch {
    return undefined;
  }
}
