import { ignore } from '../../../wire/ignore.ts';
import { decodeControl } from '../../../wire/link/frames.ts';
import { Link } from '../../../wire/link/link.ts';
import {
  type FromManager,
  fromManager,
  type Report,
  type ToManager,
  toManager,
} from '../../../wire/manager-protocol.ts';
import type { Dialer } from '../../../wire/net/network.ts';
import type { Context } from '../../context.ts';
import type { ManagerAddress } from '../cluster/manager-address.ts';

const MAX_HOPS = 4;

/** Passes on the calls of sites that reach this broker and not the manager, and so name it in `--manager`. */
export class ManagerProxy {
  /** By cluster. */
  readonly #callers = new Map<string, Link>();

  constructor(
    private readonly context: Context,
    private readonly dialer: Dialer,
    private readonly manager: ManagerAddress,
  ) {}

  called(caller: Link, report: Report): void {
    const { cluster, hops = 0 } = report;
    const said: ToManager[] = [];
    let onward: Link | undefined;
    let cancel = ignore;
    const pass = (message: ToManager): void => {
      const counted = message.type === 'report' ? { ...message, hops: hops + 1 } : message;
      if (onward) onward.sendControl(counted);
      else said.push(counted);
    };
    caller.listener = {
      frame: (frame) => pass(decodeControl(toManager, frame)),
      closed: (reason) => {
        if (this.#callers.get(cluster) === caller) this.#callers.delete(cluster);
        cancel();
        onward?.destroy(reason);
      },
    };
    pass(report);

    const dial = (): void => {
      if (!caller.open) return;
      if (!this.#callers.has(cluster)) this.#callers.set(cluster, caller);
      cancel = this.#dial(caller, hops, (link) => {
        onward = link;
        for (const message of said.splice(0)) link.sendControl(message);
      });
    };
    // The manager would find this broker alive, and refuse a dead representative's successor.
    const earlier = this.#callers.get(cluster);
    if (earlier) earlier.probe(dial);
    else dial();
  }

  #dial(caller: Link, hops: number, linked: (link: Link) => void): () => void {
    const { clock, self } = this.context;
    const { current: address } = this.manager;
    const refuse = (cause: string): void => {
      caller.sendControl({ type: 'absent', reason: `that is the broker ${self.name}, ${cause}` } satisfies FromManager);
      caller.close();
    };
    if (address === undefined || hops >= MAX_HOPS) {
      refuse(address === undefined ? 'which knows of no manager' : 'whose --manager leads in a circle');
      return ignore;
    }
    return this.dialer.dial(address, {
      connected: (stream) => {
        const frame = (answer: Buffer): void => caller.sendControl(decodeControl(fromManager, answer));
        linked(new Link(clock, stream, { frame, closed: () => caller.close() }));
      },
      failed: (reason) => refuse(`which cannot reach ${address}: ${reason}`),
    });
  }
}
