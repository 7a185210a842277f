// No host can tell from inside whether its port is open, so it asks brokers of other sites to knock there.
import { z } from 'zod';
import { systemClock } from '../../../wire/clock.ts';
import { ignore } from '../../../wire/ignore.ts';
import { decodeControl } from '../../../wire/link/frames.ts';
import { Link } from '../../../wire/link/link.ts';
import type { Dialer, Stream } from '../../../wire/net/network.ts';
import { knock, PATIENCE_MS, RESULTS, type Target } from './knock.ts';

const request = z.object({ cluster: z.string(), addresses: z.array(z.string()).min(1).max(8) });

const reply = z.object({
  /** The cluster that has knocked. */
  witness: z.string(),
  /** Where the request came from. Behind NAT, that is no address of the asker's. */
  seen: z.string(),
  address: z.string(),
  result: z.enum(RESULTS),
  reason: z.string(),
});

export type CallBack = z.infer<typeof reply>;

/** Gives nothing if the witness cannot be dialled. */
export function askToCallBack(
  dialer: Dialer,
  witness: Target,
  own: Target,
  signal: AbortSignal,
): Promise<CallBack | undefined> {
  const cancels: (() => void)[] = [];
  let pending = witness.addresses.length;
  return new Promise((resolve) => {
    const end = (answer?: CallBack): void => {
      clearTimeout(deadline);
      signal.removeEventListener('abort', giveUp);
      resolve(answer);
      for (const cancel of cancels.splice(0)) cancel();
    };
    const giveUp = (): void => end();
    const failed = (): void => void (--pending === 0 && end());
    let deadline = setTimeout(giveUp, PATIENCE_MS);
    signal.addEventListener('abort', giveUp);
    function connected(stream: Stream): void {
      clearTimeout(deadline);
      deadline = setTimeout(giveUp, 1.5 * PATIENCE_MS);
      const frame = (bytes: Buffer): void => {
        const answer = decodeControl(reply, bytes);
        // A private address of the witness may be that of a broker at this site.
        if (answer.witness === witness.cluster) end(answer);
        else link.destroy('it is of another cluster');
      };
      const link = new Link(systemClock, stream, { frame, closed: failed });
      link.sendControl(own);
      cancels.push(() => link.destroy('it has answered'));
    }
    for (const address of witness.addresses) cancels.push(dialer.dial(address, { connected, failed }));
  });
}

export function callBack(
  dialer: Dialer,
  stream: Stream,
  known: Pick<CallBack, 'witness' | 'seen'>,
  signal: AbortSignal,
): void {
  const frame = (bytes: Buffer): void => {
    const target = decodeControl(request, bytes);
    link.listener = { frame: ignore, closed: ignore };
    void knock(dialer, target, signal).then((knocked) => {
      link.sendControl({ ...known, ...knocked } satisfies CallBack);
      link.close();
    });
  };
  const link = new Link(systemClock, stream, { frame, closed: ignore }, 'answering');
}
