import type { Server, TLSSocket, TlsOptions } from 'node:tls';
import { isDeepStrictEqual } from 'node:util';
import { SetupError } from '../../wire/errors.ts';
import { FileWatch } from '../../wire/program/file-watch.ts';
import type { Logger } from '../../wire/program/logger.ts';
import { readTlsFiles, type TlsFiles, type TlsMaterial } from './tls-files.ts';

/** The broker's certificate and the authority for its clients', kept in step with their files. */
export class Certificates {
  readonly watch: FileWatch;
  #material: TlsMaterial;
  readonly #servers: Server[] = [];

  constructor(
    private readonly files: TlsFiles,
    private readonly logger: Logger,
  ) {
    this.#material = readTlsFiles(files);
    this.#announce();
    const paths = [files.cert, files.key, files.clientCa].filter((path) => path !== undefined);
    this.watch = new FileWatch(paths, () => this.#reload());
  }

  /** Makes a server that takes up each new certificate. Its connections go on with the one that they began with. */
  serve<S extends Server>(create: (options: TlsOptions) => S): S {
    const requestCert = this.files.clientCa !== undefined;
    // A client without a certificate may still have a password, so the verdict is left to `clientOf`.
    const server = create({ ...this.#material.pem, requestCert, rejectUnauthorized: false, noDelay: true });
    this.#servers.push(server);
    return server;
  }

  covers(host: string): boolean {
    return this.#material.leaf.checkHost(host) !== undefined;
  }

  #reload(): void {
    let material: TlsMaterial;
    try {
      material = readTlsFiles(this.files);
    } catch (error) {
      if (!(error instanceof SetupError)) throw error;
      this.logger.warn(`keeping the certificates in use: ${error.message}`);
      return;
    }
    if (isDeepStrictEqual(material.pem, this.#material.pem)) return;
    this.#material = material;
    for (const server of this.#servers) server.setSecureContext(material.pem);
    this.#announce();
  }

  #announce(): void {
    const { cert, clientCa } = this.files;
    const { serialNumber, validTo } = this.#material.leaf;
    const clients = clientCa === undefined ? '' : `, and the client authorities in ${clientCa}`;
    this.logger.info(`using the certificate in ${cert} (serial ${serialNumber}, valid until ${validTo})${clients}`);
    if (Date.parse(validTo) < Date.now()) {
      this.logger.warn(`the certificate in ${cert} has expired, so clients will refuse it: renew it`);
    }
  }
}

/** What a client's certificate says: its common name, or why it does not count. Neither, if it showed none. */
export function clientOf(socket: TLSSocket): { name?: string; fault?: string } {
  // `authorized` alone is also true of a resumed session that never had a certificate.
  const { raw, subject } = socket.getPeerCertificate() ?? {};
  if (!raw) return {};
  if (!socket.authorized) return { fault: String(socket.authorizationError) };
  return typeof subject?.CN === 'string' ? { name: subject.CN } : {};
}
