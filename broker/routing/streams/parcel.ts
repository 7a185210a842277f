import { ByteReader, ByteWriter, MalformedError } from '../../../wire/bytes.ts';
import type { Context } from '../../context.ts';
import { skipMessages } from '../../message.ts';
import type { Leg } from '../paths/itinerary.ts';
import { MAX_DETOURS } from '../paths/navigator.ts';

/** A cluster that some messages go to, and their place in the origin's stream to it. */
export interface Stop extends Leg {
  /** 0 for a relay, which only passes them on. */
  first: number;
  /** QoS 0 only: numbers up to this one were sent before a broken path was mended, and are not worth a long wait. */
  doubtful: number;
  /** QoS 0 only: the highest serial among the cluster's members, as far as the origin knew. */
  newestSerial: number;
}

/** Consecutive messages that go to the same clusters. Between clusters, the stops are a fan-out tree. */
export interface Run {
  stops: Stop[];
  count: number;
  messages: Buffer;
  /** In a repair only: how long they had been in the log when it was sent. */
  ageMs?: number;
}

/** A batch of one origin's messages, as it is logged and as it travels. */
export interface Parcel {
  /** The origin's incarnation when it took the messages. */
  stream: string;
  origin: string;
  originCluster: string;
  /** QoS 0 only: the serial with which that incarnation first joined its cluster. */
  originSerial: number;
  /** By the origin's calendar, which is what its messages expire by. */
  sentAtMs: number;
  /** QoS 1 and 2. */
  reliable: boolean;
  /** It answers a request for repair. */
  repair: boolean;
  /** The stream has lately used several paths, so a gap need not be a loss. */
  scattered: boolean;
  fanOut: number;
  detoursLeft: number;
  /** Set if its one run is no messages, but a `PROBE`, or a letter about ordered topics: to this broker, or if empty to all. */
  addressee: string | undefined;
  runs: Run[];
}

/** The addressee of what `skerry trace` sends. No identity looks like it. */
export const PROBE = '?';
export const PASSING_THROUGH: Omit<Stop, keyof Leg> = { first: 0, doubtful: 0, newestSerial: 0 };
/** After a message took another path than the one before it, receivers are told for this long that it may be under way. */
export const SCATTERED_MS = 10_000;

/** About what they take. */
const HEAD_BYTES = 64;
const STOP_BYTES = 16;

const RELIABLE = 1;
const REPAIR = 2;
const SCATTERED = 4;
const LETTER = 8;

export function newParcel({ self, limits, calendar }: Context, runs: Run[]): Parcel {
  return {
    stream: self.incarnation,
    origin: self.identity,
    originCluster: self.cluster,
    originSerial: 0,
    sentAtMs: calendar.nowMs,
    reliable: false,
    repair: false,
    scattered: false,
    fanOut: limits.fanOut,
    detoursLeft: MAX_DETOURS,
    addressee: undefined,
    runs,
  };
}

/**
 * Flags, the length of all that comes before the first message (for links, which abridge that), fan-out, hop limit,
 * the origin's names, serial and time, a table of cluster names, and the runs.
 */
export function encodeParcel(parcel: Parcel): Buffer {
  const out = new ByteWriter(
    parcel.runs.reduce((sum, { stops, messages }) => sum + STOP_BYTES * stops.length + messages.length, HEAD_BYTES),
  );
  const { reliable, repair, scattered, addressee } = parcel;
  const letter = addressee === undefined ? 0 : LETTER;
  out.byte((reliable ? RELIABLE : 0) | (repair ? REPAIR : 0) | (scattered ? SCATTERED : 0) | letter);
  out.byte(0);
  out.byte(parcel.fanOut);
  out.varint(parcel.detoursLeft);
  out.text(parcel.stream);
  out.text(parcel.origin);
  out.text(parcel.originCluster);
  out.varint(parcel.originSerial);
  out.varint(parcel.sentAtMs);
  if (addressee !== undefined) out.text(addressee);

  const clusters = new Map<string, number>();
  for (const { stops } of parcel.runs)
    for (const { cluster } of stops) clusters.set(cluster, clusters.get(cluster) ?? clusters.size);
  out.varint(clusters.size);
  for (const cluster of clusters.keys()) out.text(cluster);

  let headBytes = 0;
  for (const { stops, count, messages, ageMs = 0 } of parcel.runs) {
    out.varint(stops.length);
    for (const { cluster, span, first, doubtful, newestSerial } of stops) {
      out.varint(clusters.get(cluster) as number);
      out.varint(span);
      out.varint(first);
      if (parcel.reliable) continue;
      out.varint(doubtful);
      out.varint(newestSerial);
    }
    if (repair) out.varint(ageMs);
    out.varint(count);
    headBytes ||= out.length;
    out.bytes(messages);
  }
  const frame = out.take();
  frame[1] = Math.min(headBytes, 255);
  return frame;
}

export function decodeParcel(frame: Buffer): Parcel {
  const reader = new ByteReader(frame);
  const flags = reader.byte();
  reader.skip(1);
  const parcel: Parcel = {
    reliable: (flags & RELIABLE) !== 0,
    repair: (flags & REPAIR) !== 0,
    scattered: (flags & SCATTERED) !== 0,
    fanOut: reader.byte(),
    detoursLeft: reader.varint(),
    stream: reader.text(),
    origin: reader.text(),
    originCluster: reader.text(),
    originSerial: reader.varint(),
    sentAtMs: reader.varint(),
    addressee: flags & LETTER ? reader.text() : undefined,
    runs: [],
  };
  if (parcel.fanOut === 0) throw new MalformedError('a parcel has a fan-out of 0');
  const clusters: string[] = [];
  for (let left = reader.varint(); left > 0; left--) clusters.push(reader.text());

  while (!reader.done) {
    const stops: Stop[] = [];
    for (let left = reader.varint(); left > 0; left--) {
      const cluster = clusters[reader.varint()];
      if (cluster === undefined) throw new MalformedError('a parcel names a cluster that it does not list');
      const span = reader.varint();
      const first = reader.varint();
      const doubtful = parcel.reliable ? 0 : reader.varint();
      stops.push({ cluster, span, first, doubtful, newestSerial: parcel.reliable ? 0 : reader.varint() });
    }
    const ageMs = parcel.repair ? reader.varint() : undefined;
    const count = reader.varint();
    const start = reader.offset;
    if (flags & LETTER) reader.skip(reader.end - start);
    else skipMessages(reader, count);
    const messages = frame.subarray(start, reader.offset);
    parcel.runs.push(ageMs === undefined ? { stops, count, messages } : { stops, count, messages, ageMs });
  }
  return parcel;
}

/** The same parcel with only some of its stops, and without the runs that then go nowhere. */
export function restrict(parcel: Parcel, wanted: (stop: Stop) => boolean): Parcel {
  const runs = parcel.runs.map((run) => ({ ...run, stops: run.stops.filter(wanted) }));
  return { ...parcel, runs: runs.filter(({ stops }) => stops.length > 0) };
}

export function delivers({ first }: Stop): boolean {
  return first > 0;
}

export function countMessages({ runs }: Parcel): number {
  return runs.reduce((total, { count }) => total + count, 0);
}
