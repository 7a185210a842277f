import { createSecureContext, type SecureContext } from 'node:tls';

/** Each is the content of a PEM file. */
export interface TlsOptions {
  /** The authorities to trust, in place of those that Node.js does. */
  ca?: string | Buffer;
  /** This client's certificate. */
  cert?: string | Buffer;
  key?: string | Buffer;
}

/** What the user calls each option. */
export type TlsNames = Record<keyof TlsOptions, string>;

export const OPTION_NAMES: TlsNames = { ca: 'tls.ca', cert: 'tls.cert', key: 'tls.key' };

/** Throws a TypeError. Node.js itself takes anything at all for an authority, and then trusts nobody. */
export function secureContextOf({ ca, cert, key }: TlsOptions, names: TlsNames): SecureContext {
  if (ca !== undefined && !String(ca).includes('CERTIFICATE-----')) {
    throw new TypeError(`${names.ca} holds no certificate: it must begin with -----BEGIN CERTIFICATE-----`);
  }
  const pair = `${names.cert} and ${names.key}`;
  if (!cert !== !key) throw new TypeError(`one of ${pair} is missing: give both`);
  try {
    return createSecureContext({ ca, cert, key });
  } catch (error) {
    const { reason, message } = error as Error & { reason?: string };
    throw new TypeError(
      `${pair} cannot be used (${reason ?? message}): give a PEM certificate and its unencrypted key`,
    );
  }
}

/** The cause and the cure, if one side did not accept the other's certificate. */
export function certificateFault(error: NodeJS.ErrnoException | undefined, names: TlsNames): string | undefined {
  const code = String(error?.code);
  if (/_ALERT_.*(CERTIFICATE|UNKNOWN_CA)/.test(code)) {
    return `it wants a client certificate that it trusts (${code}): give one with ${names.cert} and ${names.key}`;
  }
  if (code === 'ERR_TLS_CERT_ALTNAME_INVALID') {
    return `its certificate is for another host (${error?.message.trim()}): connect by a name that is in the certificate`;
  }
  if (code === 'CERT_HAS_EXPIRED' || code === 'CERT_NOT_YET_VALID') {
    return `its certificate is not valid now (${code}): renew it, or correct this host's clock`;
  }
  if (/^(UNABLE_TO_(VERIFY|GET_ISSUER)|CERT_|INVALID_(CA|PURPOSE)$)|SELF_SIGNED/.test(code)) {
    return `its certificate is not trusted (${code}): give the certificate of the authority that signed it with ${names.ca}`;
  }
  return undefined;
}

/** In a few words. OpenSSL's own messages run over lines, and name its source files. */
export function causeOf(error: NodeJS.ErrnoException): string {
  if (/wrong version number|packet length too long/.test(error.message)) return 'that port does not speak TLS';
  return typeof error.code === 'string' ? error.code : error.message;
}
