// What `skerry/broker` exports: a broker inside another program, or a test.
import { randomBytes } from 'node:crypto';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { z } from 'zod';
import { SetupError } from '../wire/errors.ts';
import { type Endpoint, formatEndpoint, isUnspecified, LOOPBACK } from '../wire/net/address.ts';
import { type Logger, UNLOGGED } from '../wire/program/logger.ts';
import { Teardown } from '../wire/program/teardown.ts';
import { type BrokerSettings, brokerSettings } from './settings.ts';
import { startBroker as startOnHost } from './start.ts';

export type { Endpoint, Logger };
export { SetupError };

/** The settings of `skerry broker`, in camel case. Unless they are given, ports are free ones and `data` is temporary. */
export interface BrokerOptions extends z.input<typeof brokerSettings> {
  /** Such as `console`, or a logger of pino. Without one, nothing is logged. */
  logger?: Logger | undefined;
}

/** The part of `/api/status` that tells a broker's place in its network. */
export interface BrokerSummary {
  name: string;
  cluster: string;
  representative: string | null;
  members: string[];
  clusters: string[];
  parent: string | null;
  clients: number;
  problems: string[];
}

export interface EmbeddedBroker {
  /** For an MQTT client on this host, such as `mqtt://127.0.0.1:40123`. */
  readonly url: string;
  readonly mqtt: Endpoint;
  readonly mqtts: Endpoint | undefined;
  readonly ws: Endpoint | undefined;
  readonly wss: Endpoint | undefined;
  readonly http: Endpoint;
  status(): BrokerSummary;
  /** Closes the clients, hands the cluster over, and removes a temporary data directory. It may be called again. */
  stop(): Promise<void>;
}

const FREE_PORTS = { mqttPort: 0, httpPort: 0, linkPort: 0 };

/**
 * Resolves once the broker takes clients, and rejects with a SetupError for what the caller can cure.
 * The broker keeps to itself unless it is given a `cluster`, `keyFile`, `manager` or `peer`.
 */
export function startBroker({ logger = UNLOGGED, ...options }: BrokerOptions = {}): Promise<EmbeddedBroker> {
  return Teardown.guard(async (teardown) => {
    const settings = check(options);
    const alone = !(settings.cluster || settings.keyFile || settings.manager || settings.peer.length > 0);
    // In a group of its own, it neither joins nor disturbs the other brokers of this host.
    if (alone) settings.group ??= `239.${randomBytes(3).join('.')}:7702`;
    if (options.data === undefined) {
      settings.data = mkdtempSync(join(tmpdir(), 'skerry-'));
      teardown.add(() => rmSync(settings.data, { recursive: true, force: true, maxRetries: 3 }));
    }
    const { mqtt, mqtts, ws, wss, http, status, stop } = await startOnHost(settings, logger, { mdns: !alone });
    teardown.add(stop);
    const url = `mqtt://${formatEndpoint(isUnspecified(mqtt.host) ? { ...mqtt, host: LOOPBACK } : mqtt)}`;
    return { url, mqtt, mqtts, ws, wss, http, status, stop: () => teardown.run() };
  });
}

/** No error shows a value, which may be a password. */
function check(options: BrokerOptions): BrokerSettings {
  const given = Object.fromEntries(Object.entries(options).filter(([, value]) => value !== undefined));
  const { data, error } = brokerSettings.safeParse({
    ...FREE_PORTS,
    ...(options.tlsCert && { mqttsPort: 0 }),
    ...given,
  });
  if (!error) return data;
  const issue = error.issues[0] as z.core.$ZodIssue;
  if (issue.code === 'unrecognized_keys') {
    const option = [...issue.path, issue.keys[0]].join('.');
    throw new SetupError(`there is no option ${option}: use those of "skerry broker --help", spelled as in mqttPort`);
  }
  // The error of a check on a whole bridge or lane is a sentence of its own.
  const whole = issue.code === 'custom' && /^(bridges|lanes)$/.test(String(issue.path[0])) && issue.path.length <= 2;
  throw new SetupError(`the option ${issue.path.join('.')}${whole ? ':' : ' must be'} ${issue.message}`);
}
