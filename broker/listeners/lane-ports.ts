import { SetupError } from '../../wire/errors.ts';
import type { Endpoint } from '../../wire/net/address.ts';
import type { Listener } from '../../wire/net/listen.ts';
import type { LanePlan } from '../data/lanes/settings.ts';

type LanePortKind = 'mqtt' | 'mqtts';
/** `lane` gives the name of the one that has the port by then. */
type OpenLanePort = (kind: LanePortKind, port: number, setting: string, lane: () => string) => Promise<Listener>;

interface Wanted {
  kind: LanePortKind;
  port: number;
  lane: string;
}

/** The listeners that lanes have to themselves. */
export class LanePorts {
  readonly #open = new Map<string, Listener>();
  /** Their clients may still be draining. */
  readonly #retired: Listener[] = [];
  #wanted = new Map<string, Wanted>();

  constructor(private readonly open: OpenLanePort) {}

  get endpoints(): Endpoint[] {
    return Array.from(this.#open.values(), ({ endpoint }) => endpoint);
  }

  of(lane: string): Partial<Record<LanePortKind, Endpoint>> {
    const own = [...this.#wanted].filter(([, wanted]) => wanted.lane === lane);
    return Object.fromEntries(own.map(([key, { kind }]) => [kind, this.#open.get(key)?.endpoint]));
  }

  /** If a port cannot be had, it throws, and all is as before. */
  async follow(plans: LanePlan[]): Promise<void> {
    const wanted = new Map(plans.flatMap(portsOf).map((one) => [`${one.kind} ${one.port || one.lane}`, one]));
    try {
      for (const [key, { kind, port, lane }] of wanted) {
        const setting = `the ${kind === 'mqtt' ? 'port' : 'tls_port'} of [lanes.${lane}]`;
        const owner = (): string => this.#wanted.get(key)?.lane ?? lane;
        if (this.#open.has(`${kind === 'mqtt' ? 'mqtts' : 'mqtt'} ${port}`)) {
          throw new SetupError(`port ${port} cannot gain or lose TLS in one step: save the file without it first`);
        }
        if (!this.#open.has(key)) this.#open.set(key, await this.open(kind, port, setting, owner));
      }
      this.#wanted = wanted;
    } finally {
      for (const [key, listening] of this.#open) {
        if (this.#wanted.has(key)) continue;
        listening.retire();
        this.#retired.push(listening);
        this.#open.delete(key);
      }
    }
  }

  close(): void {
    for (const listening of [...this.#open.values(), ...this.#retired]) listening.close();
  }
}

function portsOf({ name: lane, port, tlsPort }: LanePlan): Wanted[] {
  const ports = Object.entries({ mqtt: port, mqtts: tlsPort }) as [LanePortKind, number | undefined][];
  return ports.flatMap(([kind, port]) => (port === undefined ? [] : [{ kind, port, lane }]));
}
