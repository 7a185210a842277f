import { NO_BYTES } from '../../wire/bytes.ts';
import type { Context } from '../context.ts';
import { REMOVAL_KEPT_MS } from '../ledger/entry.ts';
import type { Session } from './session.ts';

/** Which broker of the cluster holds each persistent session. Sessions do not move; the latest connection's stands. */
export class Holders {
  constructor(
    private readonly context: Context,
    superseded: (clientId: string, stamp: number) => void,
  ) {
    context.ledger.watch('session', ({ key, stamp }) => superseded(key, stamp));
  }

  /** The identity of the holder, if that is another broker. */
  other(clientId: string): string | undefined {
    const holder = this.context.ledger.get('session', clientId)?.value.toString();
    return holder && holder !== this.context.self.identity ? holder : undefined;
  }

  opened({ clientId, durable, stamp }: Session): void {
    const { ledger, self } = this.context;
    if (durable) ledger.put({ kind: 'session', key: clientId, value: Buffer.from(self.identity), stamp });
    else if (this.other(clientId)) this.#clear(clientId, stamp);
  }

  /** Only just later than the session, so as not to outrank one that was begun elsewhere behind a cut. */
  ended({ clientId, durable }: Session): void {
    const { ledger, self } = this.context;
    const entry = durable ? ledger.get('session', clientId) : undefined;
    if (entry?.value.toString() === self.identity) this.#clear(clientId, entry.stamp + 1);
  }

  #clear(key: string, stamp: number): void {
    const { calendar, ledger } = this.context;
    ledger.put({ kind: 'session', key, value: NO_BYTES, stamp, expiresAtMs: calendar.nowMs + REMOVAL_KEPT_MS });
  }
}
