import { createCipheriv, createDecipheriv, createSecretKey, type KeyObject } from 'node:crypto';
import { PROTOCOL_VERSION } from './frames.ts';
import type { NetworkKey } from './key.ts';

// A datagram: version (1), network tag (4), cluster tag (4), incarnation (16), counter (6), ciphertext, GCM tag (16).
const NETWORK_AT = 1;
const CLUSTER_AT = 5;
const INCARNATION_AT = 9;
const COUNTER_AT = 25;
const HEADER_BYTES = 31;
const COUNTER_BYTES = 6;
const NONCE_BYTES = 12;
const TAG_BYTES = 16;

const REPLAY_WINDOW = 1024;
const MAX_SENDERS = 1024;

export type Opened =
  | { verdict: 'genuine'; sender: string; payload: Buffer }
  /** This broker's own, another cluster's, or one seen before. */
  | { verdict: 'ignored' }
  | { verdict: 'rejected'; reason: string };

const IGNORED: Opened = { verdict: 'ignored' };
const WRONG_KEY: Opened = { verdict: 'rejected', reason: 'it was not made with this network key' };

/**
 * Encrypts and authenticates one cluster's datagrams with AES-GCM. Each incarnation of a broker has a key of its own,
 * so a counter that starts at 1 never repeats a nonce.
 */
export class Seal {
  readonly #header = Buffer.alloc(HEADER_BYTES);
  readonly #ownKey: KeyObject;
  #counter = 0;
  /** `seen` holds the highest counter accepted in each slot, which no replay can exceed. */
  readonly #senders = new Map<string, { key: KeyObject; seen: Float64Array }>();

  constructor(
    private readonly key: NetworkKey,
    private readonly cluster: string,
    private readonly incarnation: string,
  ) {
    this.#header[0] = PROTOCOL_VERSION;
    this.#header.write(key.fingerprint, NETWORK_AT, CLUSTER_AT - NETWORK_AT, 'hex');
    key.derive(`cluster tag ${cluster}`).copy(this.#header, CLUSTER_AT, 0, INCARNATION_AT - CLUSTER_AT);
    this.#header.write(incarnation, INCARNATION_AT, 'base64url');
    this.#ownKey = this.#keyOf(incarnation);
  }

  close(payload: Buffer): Buffer {
    const header = this.#header;
    header.writeUIntBE(++this.#counter, COUNTER_AT, COUNTER_BYTES);
    const cipher = createCipheriv('aes-256-gcm', this.#ownKey, header.subarray(-NONCE_BYTES)).setAAD(header);
    return Buffer.concat([header, cipher.update(payload), cipher.final(), cipher.getAuthTag()]);
  }

  open(datagram: Buffer): Opened {
    if (datagram.length < HEADER_BYTES + TAG_BYTES || !this.#shares(datagram, NETWORK_AT, CLUSTER_AT)) return WRONG_KEY;
    if (datagram[0] !== PROTOCOL_VERSION) {
      return { verdict: 'rejected', reason: `it has protocol version ${datagram[0]}, not ${PROTOCOL_VERSION}` };
    }
    const sender = datagram.toString('base64url', INCARNATION_AT, COUNTER_AT);
    if (sender === this.incarnation || !this.#shares(datagram, CLUSTER_AT, INCARNATION_AT)) return IGNORED;

    const known = this.#senders.get(sender);
    const key = known?.key ?? this.#keyOf(sender);
    const payload = decrypt(key, datagram);
    if (!payload) return WRONG_KEY;

    const { seen } = known ?? this.#remember(sender, key);
    const counter = datagram.readUIntBE(COUNTER_AT, COUNTER_BYTES);
    if (counter <= (seen[counter % REPLAY_WINDOW] as number)) return IGNORED;
    seen[counter % REPLAY_WINDOW] = counter;
    return { verdict: 'genuine', sender, payload };
  }

  #shares(datagram: Buffer, start: number, end: number): boolean {
    return this.#header.compare(datagram, start, end, start, end) === 0;
  }

  #keyOf(incarnation: string): KeyObject {
    return createSecretKey(this.key.derive(`datagrams ${this.cluster}`, Buffer.from(incarnation, 'base64url')));
  }

  #remember(sender: string, key: KeyObject): { seen: Float64Array } {
    if (this.#senders.size >= MAX_SENDERS) this.#senders.delete(this.#senders.keys().next().value as string);
    const state = { key, seen: new Float64Array(REPLAY_WINDOW) };
    this.#senders.set(sender, state);
    return state;
  }
}

function decrypt(key: KeyObject, datagram: Buffer): Buffer | undefined {
  const header = datagram.subarray(0, HEADER_BYTES);
  const decipher = createDecipheriv('aes-256-gcm', key, header.subarray(-NONCE_BYTES), { authTagLength: TAG_BYTES });
  decipher.setAAD(header).setAuthTag(datagram.subarray(-TAG_BYTES));
  const payload = decipher.update(datagram.subarray(HEADER_BYTES, -TAG_BYTES));
  try {
    decipher.final();
    return payload;
  } catch {
    return undefined;
  }
}
