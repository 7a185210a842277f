import { createCipheriv, createDecipheriv, createSecretKey, type KeyObject } from 'node:crypto';
import { PROTOCOL_VERSION } from '../link/frames.ts';
import type { NetworkKey } from './key.ts';
import type { Keyring } from './keyring.ts';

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
  | { verdict: 'genuine'; sender: string; payload: Buffer; key: NetworkKey }
  /** This broker's own, another cluster's, or one seen before. */
  | { verdict: 'ignored' }
  | { verdict: 'rejected'; reason: string };

/** What this broker seals with under one network key. */
interface Stamp {
  networkKey: NetworkKey;
  header: Buffer;
  ownKey: KeyObject;
}

interface Sender {
  key: KeyObject;
  /** The highest counter accepted in each slot, which no replay can exceed. */
  seen: Float64Array;
}

const IGNORED: Opened = { verdict: 'ignored' };
const WRONG_KEY: Opened = { verdict: 'rejected', reason: 'it was not made with this network key' };

/**
 * Encrypts and authenticates one cluster's datagrams with AES-GCM. Each incarnation of a broker has a key of its own,
 * so a counter that starts at 1 never repeats a nonce.
 */
export class Seal {
  /** One for each network key, in the keyring's order. */
  #stamps: Stamp[] = [];
  /** It runs on through every change of keys, because a key may be removed and come back. */
  #counter = 0;
  /** By key and sender, so that what a removed key's holder has forged cannot block anything under another. */
  readonly #senders = new Map<string, Sender>();

  constructor(
    keys: Pick<Keyring, 'all' | 'watchers'>,
    private readonly cluster: string,
    private readonly incarnation: string,
  ) {
    const follow = (): void => {
      this.#stamps = keys.all.map((key) => this.#stampOf(key));
    };
    keys.watchers.add(follow);
    follow();
  }

  /** Makes the datagram that `open` reads at the other end. */
  close(payload: Buffer): Buffer {
    const { header, ownKey } = this.#stamps[0] as Stamp;
    header.writeUIntBE(++this.#counter, COUNTER_AT, COUNTER_BYTES);
    const cipher = createCipheriv('aes-256-gcm', ownKey, header.subarray(-NONCE_BYTES)).setAAD(header);
    return Buffer.concat([header, cipher.update(payload), cipher.final(), cipher.getAuthTag()]);
  }

  open(datagram: Buffer): Opened {
    if (datagram.length < HEADER_BYTES + TAG_BYTES) return WRONG_KEY;
    const stamp = this.#stamps.find(({ header }) => agree(header, datagram, NETWORK_AT, CLUSTER_AT));
    if (!stamp) return WRONG_KEY;
    if (datagram[0] !== PROTOCOL_VERSION) {
      return { verdict: 'rejected', reason: `it has protocol version ${datagram[0]}, not ${PROTOCOL_VERSION}` };
    }
    const sender = datagram.toString('base64url', INCARNATION_AT, COUNTER_AT);
    if (sender === this.incarnation || !agree(stamp.header, datagram, CLUSTER_AT, INCARNATION_AT)) return IGNORED;

    const id = stamp.networkKey.fingerprint + sender;
    const known = this.#senders.get(id);
    const key = known?.key ?? this.#keyOf(stamp.networkKey, sender);
    const payload = decrypt(key, datagram);
    if (!payload) return WRONG_KEY;

    const { seen } = known ?? this.#remember(id, key);
    const counter = datagram.readUIntBE(COUNTER_AT, COUNTER_BYTES);
    if (counter <= (seen[counter % REPLAY_WINDOW] as number)) return IGNORED;
    seen[counter % REPLAY_WINDOW] = counter;
    return { verdict: 'genuine', sender, payload, key: stamp.networkKey };
  }

  #stampOf(networkKey: NetworkKey): Stamp {
    const header = Buffer.alloc(HEADER_BYTES);
    header[0] = PROTOCOL_VERSION;
    header.write(networkKey.fingerprint, NETWORK_AT, CLUSTER_AT - NETWORK_AT, 'hex');
    networkKey.derive(`cluster tag ${this.cluster}`).copy(header, CLUSTER_AT, 0, INCARNATION_AT - CLUSTER_AT);
    header.write(this.incarnation, INCARNATION_AT, 'base64url');
    return { networkKey, header, ownKey: this.#keyOf(networkKey, this.incarnation) };
  }

  #keyOf(networkKey: NetworkKey, incarnation: string): KeyObject {
    return createSecretKey(networkKey.derive(`datagrams ${this.cluster}`, Buffer.from(incarnation, 'base64url')));
  }

  #remember(id: string, key: KeyObject): Sender {
    if (this.#senders.size >= MAX_SENDERS) this.#senders.delete(this.#senders.keys().next().value as string);
    const state = { key, seen: new Float64Array(REPLAY_WINDOW) };
    this.#senders.set(id, state);
    return state;
  }
}

function agree(header: Buffer, datagram: Buffer, start: number, end: number): boolean {
  return header.compare(datagram, start, end, start, end) === 0;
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
