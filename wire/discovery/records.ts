import { createHash } from 'node:crypto';
import type { ResponsePacket } from 'multicast-dns';
import { familyOf, plainAddress } from '../net/address.ts';

export interface Service {
  name: string;
  /** An IP address. */
  host: string;
  port: number;
  txt: Record<string, string>;
}

export type DnsRecord = ResponsePacket['answers'][number];

const LABEL_BYTES = 63;
export const TXT_ENTRY_BYTES = 255;

/** The TXT key for a service's exact name, which its instance label only resembles. */
const NAME_KEY = 'skerry-name';

export function domainOf(type: string): string {
  return `${type}.local`;
}

export function sameName(a: string, b: string): boolean {
  return a.toLowerCase() === b.toLowerCase();
}

export function txtEntries({ name, txt }: Service): string[] {
  return Object.entries({ ...txt, [NAME_KEY]: name }).map(([key, value]) => `${key}=${value}`);
}

/** The PTR, SRV, TXT and address records of a service (RFC 6763), in that order. */
export function recordsOf(type: string, service: Service, ttlSeconds: number): DnsRecord[] {
  const { name, host, port } = service;
  // The tag makes both names unique without probing. The label has no dots, because dns-packet cannot escape them.
  const tag = createHash('sha256').update(`${type} ${host} ${port} ${name}`).digest('hex').slice(0, 12);
  const label = `${name.replace(/[^\w-]/g, '-').slice(0, LABEL_BYTES - tag.length - 1)}-${tag}`;
  const instance = `${label}.${domainOf(type)}`;
  const target = `skerry-${tag}.local`;
  return [
    { type: 'PTR', name: domainOf(type), ttl: ttlSeconds, data: instance },
    { type: 'SRV', name: instance, ttl: ttlSeconds, flush: true, data: { target, port } },
    { type: 'TXT', name: instance, ttl: ttlSeconds, flush: true, data: txtEntries(service) },
    { type: familyOf(host) === 'ipv6' ? 'AAAA' : 'A', name: target, ttl: ttlSeconds, flush: true, data: host },
  ];
}

/** The services of one type that a response describes in full, once for each address. Goodbyes are left out. */
export function servicesIn(response: ResponsePacket, type: string): Service[] {
  const records = [...response.answers, ...response.additionals].filter((record) => 'ttl' in record && record.ttl);
  const suffix = `.${domainOf(type)}`;
  const services: Service[] = [];
  for (const srv of records) {
    if (srv.type !== 'SRV' || srv.data.port === 0 || !sameName(srv.name.slice(-suffix.length), suffix)) continue;
    const entries = records.flatMap((record) =>
      record.type === 'TXT' && sameName(record.name, srv.name) ? record.data : [],
    );
    const { [NAME_KEY]: name = srv.name.slice(0, -suffix.length), ...txt } = readTxt(entries.map(String));
    for (const record of records) {
      if ((record.type === 'A' || record.type === 'AAAA') && sameName(record.name, srv.data.target)) {
        services.push({ name, host: plainAddress(record.data), port: srv.data.port, txt });
      }
    }
  }
  return services;
}

/** RFC 6763, section 6.4: a key may lack a value, and the first of equal keys counts. */
function readTxt(entries: string[]): Record<string, string> {
  const txt = new Map<string, string>();
  for (const entry of entries) {
    const [key, ...value] = entry.split('=');
    if (key && !txt.has(key)) txt.set(key, value.join('='));
  }
  return Object.fromEntries(txt);
}
