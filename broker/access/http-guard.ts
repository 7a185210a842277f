import type { IncomingMessage, OutgoingHttpHeaders } from 'node:http';
import { CHALLENGE, Refusal } from '../../wire/http/api.ts';
import { isFromThisHost, type OperatorToken } from '../../wire/http/operator.ts';
import { plainAddress } from '../../wire/net/address.ts';
import type { Access } from './access.ts';
import { EVERYTHING } from './client-permit.ts';
import type { Credentials, Denial, Login, Permit } from './permit.ts';

/** Who has made an HTTP request. */
export interface Caller {
  anonymous: boolean;
  /** Null for an anonymous caller, and for the operator. */
  user: string | null;
  /** The operator, or an administrator by the users as they are now. */
  isAdmin(): boolean;
  onThisHost: boolean;
  permit: Permit;
}

type Secret = Pick<Credentials, 'username' | 'password'>;

export const DENIALS: Record<Denial, { code: number; message: string; headers?: OutgoingHttpHeaders }> = {
  'bad-credentials': { code: 401, message: 'wrong user name or password' },
  'not-authorized': { code: 401, message: 'this needs a login' },
  'too-many-attempts': {
    code: 429,
    message: 'too many wrong passwords: try again in a minute',
    headers: { 'retry-after': '60' },
  },
  busy: {
    code: 503,
    message: 'too many passwords are waiting to be checked: try again',
    headers: { 'retry-after': '5' },
  },
};

/** The first step of every request. What the caller may then do is up to the page. */
export class HttpGuard {
  constructor(
    private readonly operator: OperatorToken,
    /** The port is bound to loopback. */
    private readonly local: boolean,
  ) {}

  /** `enclosed` is a login in the request's body. It counts if there is none in its headers. */
  async identify(access: Access, request: IncomingMessage, enclosed?: Secret): Promise<Caller> {
    const address = plainAddress(request.socket.remoteAddress ?? '');
    const onThisHost = isFromThisHost(request.socket);
    const [scheme = '', secret = ''] = (request.headers.authorization ?? '').split(/ +/);
    if (scheme.toLowerCase() === 'bearer') {
      if (this.operator.matches(secret))
        return { anonymous: false, user: null, isAdmin: () => true, onThisHost, permit: EVERYTHING };
      throw this.#refusal(401, onThisHost, "that is not the token of this broker's present run");
    }
    const visitor = { address, local: this.local };
    const given = basicCredentials(request.headers.authorization ?? '') ?? enclosed;
    const outcome = given ? await login(access, request, { ...visitor, ...given }) : access.loginAnonymously(visitor);
    if (typeof outcome === 'string') {
      const { code, message, headers } = DENIALS[outcome];
      throw headers ? new Refusal(code, message, headers) : this.#refusal(code, onThisHost, message);
    }
    const { user } = outcome;
    const isAdmin = (): boolean => access.isAdmin(outcome);
    return { anonymous: user === null, user, isAdmin, onThisHost, permit: access.permit(user, '') };
  }

  /** For a caller who is let in, but lacks a right. An anonymous one is asked to log in. */
  forbid({ anonymous, onThisHost }: Caller, message: string): Refusal {
    return this.#refusal(anonymous ? 401 : 403, onThisHost, message);
  }

  /** For a login that is of no use. */
  challenge(message: string): Refusal {
    return this.#refusal(401, false, message);
  }

  #refusal(code: number, onThisHost: boolean, message: string): Refusal {
    return new Refusal(code, message, code === 401 ? CHALLENGE : {}, this.operator.hint(onThisHost));
  }
}

/** From an Authorization header. */
export function basicCredentials(authorization: string): Secret | undefined {
  const [scheme = '', encoded = ''] = authorization.split(/ +/);
  if (scheme.toLowerCase() !== 'basic') return undefined;
  const bytes = Buffer.from(encoded, 'base64');
  const colon = bytes.indexOf(':');
  if (colon === -1) return { username: bytes.toString() };
  return { username: bytes.toString('utf8', 0, colon), password: bytes.subarray(colon + 1) };
}

/** It is withdrawn with the socket: the request itself closes as soon as its body has been read. */
function login(access: Access, { socket }: IncomingMessage, credentials: Credentials): Promise<Login | Denial> {
  return new Promise((resolve) => {
    const settle = (outcome: Login | Denial): void => {
      socket.off('close', leave);
      resolve(outcome);
    };
    const leave = (): void => {
      withdraw?.();
      resolve('busy');
    };
    socket.once('close', leave);
    const withdraw = access.login(credentials, settle);
  });
}
