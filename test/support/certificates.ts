import { execFileSync } from 'node:child_process';
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

/** Makes an authority, and a certificate for localhost and 127.0.0.1. Gives the paths, and a maker of clients' ones. */
export function makeCertificates(directory) {
  mkdirSync(directory, { recursive: true });
  // With the system's configuration, every certificate would be marked as an authority.
  const config = join(directory, 'openssl.cnf');
  writeFileSync(config, '[req]\ndistinguished_name = none\n[none]\n');

  function issue(file, name, extensions, issuer) {
    const made = { cert: join(directory, `${file}.crt`), key: join(directory, `${file}.key`) };
    const args = [
      ['req', '-x509', '-config', config, '-days', '2', '-utf8', '-subj', `/CN=${name.replace(/[/+\\]/g, '\\$&')}`],
      ['-newkey', 'ec', '-pkeyopt', 'ec_paramgen_curve:P-256', '-nodes', '-keyout', made.key, '-out', made.cert],
      extensions.flatMap((extension) => ['-addext', extension]),
      issuer ? ['-CA', issuer.cert, '-CAkey', issuer.key] : [],
    ];
    execFileSync('openssl', args.flat(), { stdio: 'pipe' });
    return made;
  }

  const authority = issue('ca', 'Test authority', ['basicConstraints=critical,CA:TRUE', 'keyUsage=keyCertSign']);
  let clients = 0;
  return {
    ca: authority.cert,
    ...issue('server', 'localhost', ['subjectAltName=DNS:localhost,IP:127.0.0.1'], authority),
    client: (name) => issue(`client-${++clients}`, name, ['extendedKeyUsage=clientAuth'], authority),
  };
}
