import { createHash } from 'node:crypto';
import { customAlphabet, nanoid } from 'nanoid';
import { Header } from '../topics/extensions.ts';
import { NOT_TEXT } from '../topics/ws-topics.ts';

/** Without `_`, which is a wildcard in LIKE. */
export const newTag = customAlphabet('0123456789abcdefghijklmnopqrstuvwxyz', 14);
const CLIENT_TAG_LENGTH = 16;

const MAX_NAME_LENGTH = 1024;
export const NAME_RULE = `give a string of 1 to ${MAX_NAME_LENGTH} characters, with no control character`;

/** Whether a client or a subscription may be called so. */
export function isName(name: unknown): name is string {
  return typeof name === 'string' && name !== '' && name.length <= MAX_NAME_LENGTH && !NOT_TEXT.test(name);
}

export function digestOf(text: string): string {
  return createHash('sha256').update(text).digest('hex');
}

/** Whether `Identity.newMessageId` could have made it. */
export function isLibraryId(messageId: string): boolean {
  return /^ID:([\da-f]{16}-)?[\da-z]{14}:[\w-]{16}$/.test(messageId);
}

/** Who a connection is, in the ids of its messages and in the names of its subscriptions. */
export class Identity {
  readonly clientId: string | undefined;
  readonly #clientPrefix: string;
  readonly #connectionPrefix: string;

  constructor(clientId: string | undefined) {
    if (clientId !== undefined && !isName(clientId)) throw new TypeError(`clientId is not valid: ${NAME_RULE}`);
    this.clientId = clientId;
    this.#clientPrefix = clientId === undefined ? 'ID:' : `ID:${digestOf(clientId).slice(0, CLIENT_TAG_LENGTH)}-`;
    this.#connectionPrefix = `${this.#clientPrefix}${newTag()}:`;
  }

  newMessageId(): string {
    return this.#connectionPrefix + nanoid(16);
  }

  /** A selector for all messages but those of this connection, or of any connection with its client id. */
  selectorAgainst(own: 'connection' | 'client'): string {
    const prefix = own === 'client' ? this.#clientPrefix : this.#connectionPrefix;
    return `(${Header.messageId} IS NULL OR ${Header.messageId} NOT LIKE '${prefix}%')`;
  }

  /** A name for an MQTT session or a shared group. No two kinds, client ids or names give the same one. */
  qualify(kind: string, name: string): string {
    return [kind, this.clientId ?? '', name].map((part) => part.replace(/[%:/+#]/g, encodeURIComponent)).join(':');
  }
}
