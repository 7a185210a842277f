import { createServer as createHttpServer, type Server as HttpServer } from 'node:http';
import { createServer as createHttpsServer } from 'node:https';
import { createServer, type Server } from 'node:net';
import { hostname } from 'node:os';
import { createServer as createTlsServer } from 'node:tls';
import { systemClock } from '../../wire/clock.ts';
import { SetupError } from '../../wire/errors.ts';
import { type Endpoint, formatEndpoint, isLoopback, LOOPBACK } from '../../wire/net/address.ts';
import { type Listener, listen } from '../../wire/net/listen.ts';
import type { Logger } from '../../wire/program/logger.ts';
import { RateLimitedLog } from '../../wire/program/rate-limited-log.ts';
import type { Teardown } from '../../wire/program/teardown.ts';
import type { BrokerSettings } from '../settings.ts';
import { Certificates } from './certificates.ts';
import { LanePorts } from './lane-ports.ts';
import { type Accept, Reception } from './reception.ts';
import type { TlsFiles } from './tls-files.ts';
import { serveWebSockets } from './websocket-upgrade.ts';

const MQTTS_PORT = 8883;
const NEEDS_CERTIFICATE = "needs the broker's certificate and its key: pass both --tls-cert and --tls-key";
const TITLES = { mqtt: 'MQTT', mqtts: 'MQTT over TLS', ws: 'WebSocket', wss: 'WebSocket over TLS' };

type Kind = keyof typeof TITLES;

export interface Endpoints {
  readonly mqtt: Endpoint;
  readonly mqtts: Endpoint | undefined;
  readonly ws: Endpoint | undefined;
  readonly wss: Endpoint | undefined;
}

/** Opens the ports for MQTT clients that the settings ask for. `reload` has the certificates read again. */
export async function openListeners(
  settings: BrokerSettings,
  logger: Logger,
  teardown: Teardown,
  accept: Accept,
): Promise<{ endpoints: Endpoints; lanePorts: LanePorts; reload(): void }> {
  const files = tlsFilesOf(settings);
  const certificates = files && new Certificates(files, logger);
  teardown.add(() => certificates?.watch.stop());
  const warnings = new RateLimitedLog(systemClock, logger);

  function openPort(kind: Kind, port: number, flag: string, accept: Accept): Promise<Listener> {
    const plain = kind === 'mqtt' || kind === 'ws';
    const host = plain && settings.tlsOnly && !isLoopback(settings.mqttAddress) ? LOOPBACK : settings.mqttAddress;
    const reception = new Reception(isLoopback(host), warnings, accept);
    const server = serverOf(kind, reception);
    if (kind !== 'mqtt') server.prependListener('connection', (socket) => reception.handshakes.begin(socket));
    return listen(server, { host, port }, { suspect: 'another MQTT broker', flag });
  }

  function serverOf(kind: Kind, reception: Reception): Server {
    if (kind === 'mqtt') return createServer({ noDelay: true }, (socket) => reception.receive(socket));
    if (kind === 'ws') return webSockets(createHttpServer(), reception);
    if (!certificates) throw new SetupError(`a lane's tls_port ${NEEDS_CERTIFICATE}`);
    if (kind === 'wss') {
      const server = reception.guard(certificates.serve((options) => createHttpsServer(options)));
      return webSockets(server, reception, certificates);
    }
    return reception.guard(
      certificates.serve((options) => createTlsServer(options, (socket) => reception.receive(socket))),
    );
  }

  function webSockets(server: HttpServer, reception: Reception, secured?: Certificates): Server {
    const self = hostname().toLowerCase();
    // Anybody on the LAN can answer for the host's name, which is no gain unless it leads to loopback.
    const hostNames = reception.local ? [] : [self, `${self}.local`];
    return serveWebSockets(server, reception, {
      allowed: settings.allowOrigin ?? [],
      secure: secured !== undefined,
      ownsName: (name) => secured?.covers(name) ?? hostNames.includes(name),
      trusting: reception.local || settings.allowAnonymous,
      maxPacketBytes: settings.maxPacketBytes,
    });
  }

  async function open(kind: Kind, port: number): Promise<Endpoint> {
    const listening = await openPort(kind, port, `--${kind}-port`, accept);
    teardown.add(() => listening.close());
    return listening.endpoint;
  }

  const { mqttPort, mqttsPort = MQTTS_PORT, wsPort, wssPort } = settings;
  const mqtt = await open('mqtt', mqttPort);
  const mqtts = certificates && (await open('mqtts', mqttsPort));
  const ws = wsPort === undefined ? undefined : await open('ws', wsPort);
  const wss = wssPort === undefined ? undefined : await open('wss', wssPort);
  const lanePorts = new LanePorts((kind, port, setting, lane) =>
    openPort(kind, port, setting, (stream, visitor) => accept(stream, { ...visitor, lane: lane() })),
  );
  teardown.add(() => lanePorts.close());
  return { endpoints: { mqtt, mqtts, ws, wss }, lanePorts, reload: () => certificates?.watch.touch() };
}

/** For the log: one phrase for each listener. */
export function describeListeners(endpoints: Endpoints): string[] {
  return Object.entries(endpoints).flatMap(([kind, endpoint]) =>
    endpoint ? [`${TITLES[kind as Kind]} on ${formatEndpoint(endpoint)}`] : [],
  );
}

export function urlsOf(endpoints: Partial<Endpoints>): string[] {
  return Object.entries(endpoints).flatMap(([kind, endpoint]) =>
    endpoint ? [`${kind}://${formatEndpoint(endpoint)}`] : [],
  );
}

function tlsFilesOf({
  tlsCert,
  tlsKey,
  tlsClientCa,
  tlsOnly,
  mqttsPort,
  wssPort,
}: BrokerSettings): TlsFiles | undefined {
  if (tlsCert !== undefined && tlsKey !== undefined) return { cert: tlsCert, key: tlsKey, clientCa: tlsClientCa };
  const given = {
    '--tls-cert': tlsCert,
    '--tls-key': tlsKey,
    '--tls-client-ca': tlsClientCa,
    '--tls-only': tlsOnly || undefined,
    '--mqtts-port': mqttsPort,
    '--wss-port': wssPort,
  };
  const [flag] = Object.entries(given).find(([, value]) => value !== undefined) ?? [];
  if (flag === undefined) return undefined;
  throw new SetupError(`${flag} ${NEEDS_CERTIFICATE}`);
}
