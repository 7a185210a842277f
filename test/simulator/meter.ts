import { ignore } from '../../wire/ignore.ts';
import { ChunkReader } from '../../wire/link/chunks.ts';
import { FrameAssembler, isControl, parseControl } from '../../wire/link/frames.ts';

/** The seal's header and tag, UDP and IPv4. */
const DATAGRAM_HEADER_BYTES = 47 + 8 + 20;
const TLS_RECORD = { bytes: 2 ** 14, headerBytes: 22 };
/** TCP with timestamps and IPv4, at an MTU of 1500. */
const SEGMENT = { bytes: 1448, headerBytes: 32 + 20 };
const SEGMENTS_PER_ACK = 2;

/** All that an idle link carries, beside its heartbeats. */
const IDLE_MESSAGES = ['digest', 'pulse'];

/** What a write puts on the network, and the bare ACKs that come back for it. On Linux an idle link's never ride on data. */
function packetsOf(bytes) {
  const sealed = bytes + TLS_RECORD.headerBytes * Math.ceil(bytes / TLS_RECORD.bytes);
  const segments = Math.ceil(sealed / SEGMENT.bytes);
  return {
    forthBytes: sealed + SEGMENT.headerBytes * segments,
    backBytes: SEGMENT.headerBytes * Math.ceil(segments / SEGMENTS_PER_ACK),
  };
}

/** Sums, by any key. */
class Tally extends Map {
  add(key, count) {
    this.set(key, this.of(key) + count);
  }

  of(key) {
    return this.get(key) ?? 0;
  }

  get total() {
    return [...this.values()].reduce((sum, count) => sum + count, 0);
  }
}

/**
 * Counts the bytes of the IP packets between hosts, with the headers that the simulator leaves out.
 * It does not count handshakes, or what TCP sends again.
 */
class Meter {
  /** By host. A multicast is sent once, and received by each. */
  lan = { sent: new Tally(), received: new Tally() };
  wan = { sent: new Tally(), received: new Tally() };
  /** By the names of both ends, for both directions together. */
  links = new Tally();
  /** The same, without the headers. */
  written = new Tally();
  /** How many control messages of each type, if it is `reading`. */
  messages = new Tally();
  #readers = new Map();

  /** Links are read from the middle, which works only while they carry no parcels. */
  constructor(private readonly reading) {}

  /** The types of the control messages that an idle link does not carry. */
  get news() {
    return [...this.messages.keys()].filter((type) => !IDLE_MESSAGES.includes(type)).sort();
  }

  /** Sent and received. */
  bytesOf(host) {
    return [this.lan, this.wan].reduce((sum, { sent, received }) => sum + sent.of(host) + received.of(host), 0);
  }

  datagramSent(host, payload) {
    this.lan.sent.add(host, DATAGRAM_HEADER_BYTES + payload.length);
  }

  datagramReceived(host, payload) {
    this.lan.received.add(host, DATAGRAM_HEADER_BYTES + payload.length);
  }

  wrote(from, to, bytes) {
    const { forthBytes, backBytes } = packetsOf(bytes.length);
    const { sent, received } = from.lan === to.lan ? this.lan : this.wan;
    sent.add(from, forthBytes);
    received.add(to, forthBytes);
    sent.add(to, backBytes);
    received.add(from, backBytes);
    const ends = [from.name, to.name].sort().join(' ');
    this.links.add(ends, forthBytes + backBytes);
    this.written.add(ends, bytes.length);
    if (this.reading) this.#reader(from, to).read(bytes);
  }

  #reader(from, to) {
    const key = `${from.name} ${to.name}`;
    if (!this.#readers.has(key)) {
      const assembler = new FrameAssembler();
      const chunk = (tag, bytes) => {
        const frame = assembler.add(tag, bytes);
        if (frame && isControl(frame)) this.messages.add(nameOf(parseControl(frame)), 1);
      };
      this.#readers.set(key, new ChunkReader({ chunk, signal: ignore }));
    }
    return this.#readers.get(key);
  }
}

/** Gives the meter that ran during `work`. */
export function metered({ internet }, work, { reading = true } = {}) {
  const meter = new Meter(reading);
  internet.meter = meter;
  work();
  internet.meter = undefined;
  return meter;
}

function nameOf({ type, base }) {
  return type === 'change' && base === 0 ? 'whole record' : type;
}
