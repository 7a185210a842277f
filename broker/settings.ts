import { z } from 'zod';
import { isFilter, isShared } from '../topics/filters.ts';
import { isOrdered, ORDERED_ROOT } from '../topics/ordered.ts';
import { isServiceName, MAX_SERVICE_BYTES } from '../topics/services.ts';
import { isLoopback, isMulticast, parseEndpoint, withoutBrackets } from '../wire/net/address.ts';
import {
  address,
  dataDirectory,
  endpoint,
  httpAddress,
  keyFile,
  listenerAddress,
  name,
  path,
  port,
  text,
  wholeNumber,
} from '../wire/program/settings.ts';
import { bridgesSetting } from './data/bridges/settings.ts';
import { lanesSetting } from './data/lanes/settings.ts';
import { allowListEntry } from './data/wsn/calls/allow-list.ts';

const group = text('a multicast address and a port, such as 239.255.77.77:7702 or [ff12::7777]:7702', (value) =>
  isMulticast(parseEndpoint(value)?.host ?? ''),
);

const namePattern = text('a cluster name, in which * stands for any text, such as "ship-*"', (value) =>
  /^[\w.*-]{1,63}$/.test(value),
);

const rule = z.strictObject({ to: namePattern, via: namePattern });

const listing = z.strictObject({
  name: text(
    `one topic level of up to ${MAX_SERVICE_BYTES} bytes, without /, + or # and other than "-", such as "tickets"`,
    isServiceName,
  ),
  cluster: name.optional(),
  exclusive: z.boolean({ error: 'true or false' }).default(false),
});

// MQTT takes a star literally, so such a filter would let out all that it was meant to keep in.
const localFilter = text(
  'a topic filter, such as plc/#, with + and # as its wildcards',
  (value) => isFilter(value) && !isShared(value) && !value.includes('*'),
).refine(
  (value) => !isOrdered(value),
  `a filter outside ${ORDERED_ROOT}, since ordered topics have one sequence for all sites`,
);

const origin = text(
  'an origin without a path, such as https://panel.example.com:8443',
  (value) => /^[a-z][a-z\d+.-]*:\/\/[^\s/?#@*]+\/?$/i.test(value) && URL.canParse(value),
);

const baseUrl = text(
  'an http or https URL without a query or a login, such as https://events.example.com',
  (value) => /^https?:\/\/[^\s/?#@]+(\/[^\s?#]*)?$/i.test(value) && URL.canParse(value),
);

const optionalPort = (description: string) => wholeNumber(0, 65_535).optional().meta({ value: 'PORT', description });
const optionalFile = (description: string) => path.optional().meta({ value: 'FILE', description });
const toggle = (description: string) => z.boolean({ error: 'true or false' }).default(false).meta({ description });

export const brokerSettings = z.strictObject({
  cluster: name.optional().meta({ value: 'NAME', description: 'the cluster to join ("local" without a key)' }),
  name: name.optional().meta({ value: 'NAME', description: "this broker's name (the host's name)" }),
  data: dataDirectory('broker'),
  manager: endpoint(7700)
    .optional()
    .meta({ value: 'HOST:PORT', description: 'the manager (found on the LAN by mDNS)' }),
  keyFile,
  address,
  mqttPort: port(1883, 'the port for MQTT clients'),
  mqttsPort: optionalPort('the port for MQTT over TLS (8883, given a certificate)'),
  wsPort: optionalPort('the port for MQTT over WebSocket (none)'),
  wssPort: optionalPort('the port for MQTT over WebSocket with TLS (none)'),
  mqttAddress: listenerAddress
    .default('127.0.0.1')
    .meta({ value: 'IP', description: 'the interface for MQTT clients' }),
  tlsCert: optionalFile("the broker's certificate and its chain, as PEM"),
  tlsKey: optionalFile("the certificate's private key, as PEM"),
  tlsClientCa: optionalFile('the authorities whose client certificates are accepted, as PEM'),
  tlsOnly: toggle('keep the MQTT listeners without TLS on loopback'),
  allowAnonymous: toggle('let anybody connect, also beyond loopback'),
  allowOrigin: z
    .array(origin, { error: 'a list of origins, such as ["https://panel.example.com"]' })
    .optional()
    .meta({ value: 'ORIGIN', description: 'let web pages of this origin connect (may be repeated)' }),
  httpPort: port(7780, 'the port for the dashboard, the API, metrics and WS-Notification'),
  httpAddress,
  wsnPublicUrl: baseUrl
    .optional()
    .meta({ value: 'URL', description: 'where SOAP peers reach the HTTP port, behind a proxy or NAT (as each asks)' }),
  wsnAllowCall: z
    .array(allowListEntry, { error: 'a list of hosts or ranges, such as ["*.example.com:443", "10.0.0.0/8"]' })
    .optional()
    .meta({ value: 'HOST', description: 'call only such SOAP consumers and publishers (may be repeated)' }),
  wsnMaxRequestBytes: wholeNumber(1024, 64 * 2 ** 20)
    .default(2 ** 20)
    .meta({ value: 'N', description: 'the largest SOAP request' }),
  wsnMaxResources: wholeNumber(0, 1_000_000)
    .default(10_000)
    .meta({ value: 'N', description: 'the most SOAP subscriptions, and pull points, and registrations' }),
  linkPort: port(7701, 'the TCP and UDP port for other brokers'),
  group: group.optional().meta({
    value: 'IP:PORT',
    description: "the LAN's multicast group (239.255.77.77:7702, or [ff12::7777]:7702 on IPv6)",
  }),
  peer: z
    .array(endpoint(7701), { error: 'a list of addresses, such as ["10.0.1.5:7701"]' })
    .default([])
    .meta({ value: 'HOST:PORT', description: 'a broker of this cluster, where multicast fails (may be repeated)' }),
  advertise: z
    .array(endpoint(7701), { error: 'a list of addresses, such as ["10.8.0.5:7701", "lte.example.com:7701"]' })
    .max(8, { error: 'at most 8 addresses' })
    .default([])
    .meta({ value: 'HOST:PORT', description: 'where other sites dial this broker, best first (may be repeated)' }),
  representative: z
    .boolean({ error: 'true or false' })
    .default(true)
    .meta({ description: 'represent the cluster only when no other broker can' }),
  leaf: toggle('keep this site from being a parent or a relay'),
  local: z
    .array(localFilter, { error: 'a list of topic filters, such as ["plc/#"]' })
    .default([])
    .meta({ value: 'FILTER', description: 'keep these topics inside the cluster (may be repeated)' }),
  routes: z
    .array(rule, { error: 'tables that each begin with [[routes]]' })
    .default([])
    .meta({ description: 'which clusters relay for which' }),
  bridges: bridgesSetting,
  lanes: lanesSetting,
  services: z
    .array(listing, { error: 'tables that each begin with [[services]]' })
    .default([])
    .meta({ description: 'the only services that may log in' }),
  maxMembers: wholeNumber(1, 128).default(32).meta({ value: 'N', description: 'the most brokers in the cluster' }),
  maxChildren: wholeNumber(1, 128).default(4).meta({ value: 'N', description: 'the most children in the tree' }),
  fanOut: wholeNumber(1, 128).default(3).meta({ value: 'N', description: 'the most copies that a cluster sends' }),
  maxPacketBytes: wholeNumber(1024, 64 * 2 ** 20)
    .default(16 * 2 ** 20)
    .meta({ value: 'N', description: 'the largest MQTT packet' }),
  maxLogBytes: wholeNumber(1024, 2 ** 50)
    .optional()
    .meta({ value: 'N', description: 'the most that is held for one cluster (half of the free disk)' }),
  whenLogFull: z
    .enum(['refuse', 'drop-oldest'], { error: 'refuse or drop-oldest' })
    .default('refuse')
    .meta({ value: 'ACTION', description: 'refuse new messages for a full cluster, or drop-oldest' }),
  maxQueueBytes: wholeNumber(1024, 2 ** 50)
    .default(4 * 2 ** 30)
    .meta({ value: 'N', description: 'the backlog at which a session is ended' }),
  maxSubscriptions: wholeNumber(1, 10_000_000)
    .default(1_000_000)
    .meta({ value: 'N', description: 'the most subscriptions of one session' }),
  maxConnections: wholeNumber(1, 10_000_000)
    .default(200_000)
    .meta({ value: 'N', description: 'the most MQTT connections' }),
  maxKeepAliveS: wholeNumber(0, 65_535)
    .default(0)
    .meta({ value: 'N', description: 'the longest keep-alive of an MQTT 5 client, in seconds (0: any)' }),
});

export type BrokerSettings = z.output<typeof brokerSettings>;

/** A proxy or a NAT brings strangers to the WS-Notification door, and they may seem to come from loopback. */
export function isPublished({ wsnPublicUrl }: BrokerSettings): boolean {
  return wsnPublicUrl !== undefined && !isLoopback(withoutBrackets(new URL(wsnPublicUrl).hostname));
}
