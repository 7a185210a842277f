import { createPrivateKey, type KeyObject, X509Certificate } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { createSecureContext } from 'node:tls';
import { SetupError } from '../../wire/errors.ts';

export interface TlsFiles {
  cert: string;
  key: string;
  clientCa: string | undefined;
}

export interface TlsMaterial {
  /** The text of the files, under the names that node:tls takes. */
  pem: { cert: string; key: string; ca: string | undefined };
  leaf: X509Certificate;
}

/** Reads the files and checks them together. OpenSSL alone passes over a broken authority, and names no file. */
export function readTlsFiles(files: TlsFiles): TlsMaterial {
  const cert = readText(files.cert, '--tls-cert');
  const key = readText(files.key, '--tls-key');
  const leaf = firstCertificate(cert, files.cert, '--tls-cert');
  if (!leaf.checkPrivateKey(privateKey(key, files.key))) {
    throw new SetupError(
      `the key in ${files.key} does not belong to the first certificate in ${files.cert}: ` +
        "give a matching pair, with the broker's own certificate before its chain",
    );
  }
  let ca: string | undefined;
  if (files.clientCa !== undefined) {
    ca = readText(files.clientCa, '--tls-client-ca');
    firstCertificate(ca, files.clientCa, '--tls-client-ca');
  }
  try {
    createSecureContext({ cert, key, ca });
  } catch (error) {
    throw new SetupError(`TLS cannot use ${files.cert} (${(error as Error).message}): have a new certificate issued`);
  }
  return { pem: { cert, key, ca }, leaf };
}

function readText(file: string, flag: string): string {
  try {
    return readFileSync(file, 'utf8').replace(/^\ufeff/, '');
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    throw new SetupError(`cannot read ${file} (${code}): check the path of ${flag}, and that this user may read it`);
  }
}

/** Throws unless all of the certificates are whole. */
function firstCertificate(text: string, file: string, flag: string): X509Certificate {
  const blocks = text.split(/(?=-----BEGIN )/).filter((block) => /^-----BEGIN [A-Z\d ]*CERTIFICATE/.test(block));
  let first: X509Certificate | undefined;
  try {
    [first] = blocks.map((block) => new X509Certificate(block));
  } catch {
    throw new SetupError(`a certificate in ${file} is damaged or cut short: copy the file again`);
  }
  if (first) return first;
  throw new SetupError(`${file} holds no certificate: give ${flag} a PEM file, with "-----BEGIN CERTIFICATE-----"`);
}

function privateKey(text: string, file: string): KeyObject {
  if (/BEGIN ENCRYPTED|Proc-Type: 4,ENCRYPTED/.test(text)) {
    throw new SetupError(
      `the key in ${file} has a passphrase: give --tls-key a copy made with "openssl pkey -in ${file} -out plain.key"`,
    );
  }
  try {
    return createPrivateKey(text);
  } catch {
    throw new SetupError(`${file} holds no whole private key: give --tls-key a PEM file, with "PRIVATE KEY-----"`);
  }
}
