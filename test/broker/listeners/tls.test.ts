import { X509Certificate } from 'node:crypto';
import { once } from 'node:events';
import { copyFileSync, readFileSync, renameSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { connect } from 'node:tls';
import test from 'ava';
import { makeCertificates } from '../../support/certificates.ts';
import { createNetwork, launch } from '../../support/processes.ts';
import { sandbox } from '../../support/running.ts';
import { until } from '../../support/wait.ts';
import { bareListeners, clientOn, openWebSocket, pem } from './clients.ts';

const make = (t, name) => makeCertificates(join(sandbox(t).directory, name));
const serialOf = (file) => new X509Certificate(readFileSync(file)).serialNumber;
const listenWith = (t, { cert, key, ca }) =>
  bareListeners(t, { mqttsPort: 0, wssPort: 0, tlsCert: cert, tlsKey: key, tlsClientCa: ca });

function open(t, endpoint, options) {
  const socket = connect({ ...endpoint, rejectUnauthorized: false, ...options });
  t.teardown(() => socket.destroy());
  socket.on('session', (session) => Object.assign(socket, { session }));
  return socket.on('error', () => {}).resume();
}

async function serialAt(t, endpoint) {
  const socket = open(t, endpoint);
  await once(socket, 'secureConnect');
  return socket.getPeerCertificate().serialNumber;
}

/** The name that the door is given for a client, or "refused". */
async function nameAt({ arrivals }, socket) {
  const arrival = () => arrivals.find(({ stream }) => stream.remotePort === socket.localPort && !stream.destroyed);
  const outcome = await until(() => socket.destroyed || arrival(), 'a verdict');
  return outcome === true ? 'refused' : outcome.visitor.certified;
}

test('a client certificate names its holder, none names nobody, and a foreign one is refused', async (t) => {
  const [own, foreign] = [make(t, 'own'), make(t, 'foreign')];
  const listeners = await listenWith(t, own);
  const [alice, mallory] = [pem(own.client('alice')), pem(foreign.client('alice'))];
  for (const maxVersion of ['TLSv1.2', 'TLSv1.3']) {
    t.is(await nameAt(listeners, open(t, listeners.mqtts, { ...alice, maxVersion })), 'alice');
    t.is(await nameAt(listeners, open(t, listeners.mqtts, { maxVersion })), undefined);
    t.is(await nameAt(listeners, open(t, listeners.mqtts, { ...mallory, maxVersion })), 'refused');
  }
  t.regex(listeners.lines.at(-1), /from 127\.0\.0\.1: its certificate does not verify.*--tls-client-ca/);

  const trust = pem({ ca: own.ca });
  await openWebSocket(t, listeners.wss, { ...trust, ...alice });
  t.is(listeners.arrivals.at(-1).visitor.certified, 'alice');
  await t.throwsAsync(openWebSocket(t, listeners.wss, { ...trust, ...mallory }));
});

test('a resumed session has the name that it began with, until the authority is replaced', async (t) => {
  const [own, next] = [make(t, 'own'), make(t, 'next')];
  const listeners = await listenWith(t, own);
  const sessionOf = (options) => {
    const socket = open(t, listeners.mqtts, options);
    return until(() => socket.session, 'a session');
  };
  const alice = pem(own.client('alice'));
  const [named, nameless] = [await sessionOf(alice), await sessionOf({})];
  t.is(await nameAt(listeners, open(t, listeners.mqtts, { session: named })), 'alice');
  t.is(await nameAt(listeners, open(t, listeners.mqtts, { session: nameless })), undefined);

  copyFileSync(next.ca, own.ca);
  await until(() => listeners.lines.length === 2, 'the reload');
  t.is(await nameAt(listeners, open(t, listeners.mqtts, { ...alice, session: named })), 'refused');
  t.is(await nameAt(listeners, open(t, listeners.mqtts, pem(next.client('bob')))), 'bob');
});

test('a half-written or mismatched pair keeps the old certificate, and a whole one replaces it', async (t) => {
  const [live, next] = [make(t, 'live'), make(t, 'next')];
  const old = serialOf(live.cert);
  const { mqtts, wss, lines } = await listenWith(t, live);
  const logged = (pattern) => until(() => pattern.test(lines.at(-1)), String(pattern));

  writeFileSync(live.cert, readFileSync(next.cert).subarray(0, 200));
  await logged(/^keeping the certificates in use: .*server\.crt is damaged or cut short/);
  copyFileSync(next.cert, live.cert);
  await logged(/^keeping the certificates in use: the key in .*server\.key does not belong/);
  t.is(await serialAt(t, mqtts), old);
  renameSync(next.key, live.key);
  await logged(/^using the certificate/);
  for (const endpoint of [mqtts, wss]) t.is(await serialAt(t, endpoint), serialOf(next.cert));
});

test('a broker follows a swapped symlink and survives SIGHUP, and its clients stay connected', async (t) => {
  const [first, second] = [make(t, 'first'), make(t, 'second')];
  const live = join(sandbox(t).directory, 'live');
  symlinkSync(dirname(first.cert), live);
  const files = { tlsCert: join(live, 'server.crt'), tlsKey: join(live, 'server.key') };
  const broker = await (await createNetwork(t)).broker('a1', { mqttsPort: 0, ...files });
  const mqtts = { host: '127.0.0.1', port: broker.mqttsPort };
  const client = await clientOn(t, { mqtts }, 'mqtts', pem({ ca: first.ca }));

  symlinkSync(dirname(second.cert), `${live}.new`);
  renameSync(`${live}.new`, live);
  await broker.waitFor(new RegExp(serialOf(second.cert)));
  t.is(await serialAt(t, mqtts), serialOf(second.cert));

  // A broken file is reported once for each reading.
  writeFileSync(second.key, '');
  await broker.waitFor(/keeping the certificates/);
  broker.signal('SIGHUP');
  await broker.waitFor(/keeping the certificates.*keeping the certificates/s);
  await client.publishAsync('t', 'still here', { qos: 1 });
});

test('files that cannot be used at the start are named, with the cure', async (t) => {
  const [own, other] = [make(t, 'own'), make(t, 'other')];
  const locked = join(sandbox(t).directory, 'locked.key');
  await launch(t, ['openssl', 'pkey', '-in', own.key, '-aes128', '-passout', 'pass:test', '-out', locked]).ended();
  for (const [files, message] of [
    [{ cert: `${own.cert}.gone` }, /cannot read .*\.gone \(ENOENT\): check the path of --tls-cert/],
    [{ cert: own.key }, /server\.key holds no certificate: give --tls-cert a PEM file/],
    [{ key: own.cert }, /server\.crt holds no whole private key: give --tls-key a PEM file/],
    [{ key: locked }, /locked\.key has a passphrase: .*openssl pkey/],
    [{ key: other.key }, /other.server\.key does not belong to .*own.server\.crt/],
    [{ ca: own.key }, /server\.key holds no certificate: give --tls-client-ca/],
    [{ key: undefined }, /pass both --tls-cert and --tls-key/],
  ]) {
    await t.throwsAsync(listenWith(t, { ...own, ...files }), { name: 'SetupError', message });
  }
});

test('a client that does not speak TLS is closed, and the log says so', async (t) => {
  const listeners = await listenWith(t, make(t, 'own'));
  await t.throwsAsync(openWebSocket(t, listeners.mqtts));
  t.regex(listeners.lines.at(-1), /from 127\.0\.0\.1: TLS failed/);
});
