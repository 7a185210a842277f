import { randomInt } from 'node:crypto';
import type { RemoteInfo } from 'node:dgram';
import type { QueryPacket } from 'multicast-dns';
import {
  type DnsRecord,
  domainOf,
  recordsOf,
  type Service,
  sameName,
  servicesIn,
  TXT_ENTRY_BYTES,
  txtEntries,
} from './records.ts';
import { DiscoverySocket, MDNS_PORT } from './socket.ts';

export type { Service };

export const MANAGER_SERVICE = '_skerry._tcp';
export const MQTT_SERVICE = '_mqtt._tcp';

/** Where browsers ask which types of service exist (RFC 6763, section 9). */
const SERVICE_TYPES = '_services._dns-sd._udp.local';
const TTL_SECONDS = 120;
const ONE_SHOT_TTL_SECONDS = 10;
const SECOND_ANNOUNCEMENT_MS = 1000;
const FIRST_RETRY_MS = 250;
const LONGEST_RETRY_MS = 4000;

/** Makes a service known by DNS-SD until it is closed, only on the interface whose address is `service.host`. */
export function advertise(type: string, service: Service, onError: (error: Error) => void): { close(): void } {
  const tooLong = txtEntries(service).find((entry) => Buffer.byteLength(entry) > TXT_ENTRY_BYTES);
  if (tooLong) throw new RangeError(`cannot advertise "${tooLong}" by mDNS: shorten it to ${TXT_ENTRY_BYTES} bytes`);

  const own = recordsOf(type, service, TTL_SECONDS);
  const all: DnsRecord[] = [...own, { type: 'PTR', name: SERVICE_TYPES, ttl: TTL_SECONDS, data: domainOf(type) }];
  const due = new Set<DnsRecord>();
  let answerTimer: NodeJS.Timeout | undefined;
  let announceTimer: NodeJS.Timeout | undefined;

  const socket = new DiscoverySocket(service.host, {
    onReady() {
      socket.respond({ answers: own });
      announceTimer = setTimeout(() => socket.respond({ answers: own }), SECOND_ANNOUNCEMENT_MS);
    },
    onQuery(query, source) {
      const answers = all.filter((record) => asksFor(query, record) && !knows(query, record));
      if (answers.length === 0) return;
      if (source.port !== MDNS_PORT) return answerOneShot(query, answers, source);
      for (const record of answers) due.add(record);
      // RFC 6762, section 6: the delay keeps responders apart, and makes one answer of a burst of queries.
      answerTimer ??= setTimeout(answerGroup, randomInt(20, 120));
    },
    onError,
  });

  function answerGroup(): void {
    socket.respond({ answers: [...due], additionals: own.filter((record) => !due.has(record)) });
    due.clear();
    answerTimer = undefined;
  }

  /** RFC 6762, section 6.7: a plain resolver, such as dig, gets a plain DNS reply. */
  function answerOneShot(query: QueryPacket, answers: DnsRecord[], source: RemoteInfo): void {
    const plain = (record: DnsRecord): DnsRecord => ({ ...record, ...{ ttl: ONE_SHOT_TTL_SECONDS, flush: false } });
    const questions = query.questions.filter(({ name }) => answers.some((record) => sameName(record.name, name)));
    const additionals = own.filter((record) => !answers.includes(record));
    socket.respond(
      { id: query.id, questions, answers: answers.map(plain), additionals: additionals.map(plain) },
      source,
    );
  }

  return {
    close() {
      clearTimeout(answerTimer);
      clearTimeout(announceTimer);
      socket.close({ answers: recordsOf(type, service, 0) });
    },
  };
}

/** Looks for services on the network of one interface until it is closed. A service may be found many times. */
export function browse(
  type: string,
  interfaceAddress: string,
  onFound: (service: Service) => void,
  onError: (error: Error) => void,
): { close(): void } {
  let retryTimer: NodeJS.Timeout | undefined;

  const socket = new DiscoverySocket(interfaceAddress, {
    onReady: () => ask(FIRST_RETRY_MS),
    onResponse(response) {
      for (const service of servicesIn(response, type)) {
        if (socket.isOnLink(service.host)) onFound(service);
      }
    },
    onError,
  });

  function ask(retryMs: number): void {
    retryTimer = setTimeout(ask, retryMs, Math.min(2 * retryMs, LONGEST_RETRY_MS));
    socket.query(domainOf(type));
  }

  return {
    close() {
      clearTimeout(retryTimer);
      socket.close();
    },
  };
}

function asksFor(query: QueryPacket, record: DnsRecord): boolean {
  return query.questions.some(({ name, type }) => sameName(name, record.name) && [record.type, 'ANY'].includes(type));
}

/** RFC 6762, section 7.1: what the querier holds for at least half its life is not repeated. */
function knows(query: QueryPacket, record: DnsRecord): boolean {
  return query.answers.some(
    (known) =>
      known.type === 'PTR' &&
      record.type === 'PTR' &&
      sameName(known.data, record.data) &&
      (known.ttl ?? 0) >= TTL_SECONDS / 2,
  );
}
