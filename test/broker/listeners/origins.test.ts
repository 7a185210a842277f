import { createServer } from 'node:https';
import test from 'ava';
import { Certificates } from '../../../broker/listeners/certificates.ts';
import { foreignOrigin } from '../../../broker/listeners/origins.ts';
import { Reception } from '../../../broker/listeners/reception.ts';
import { serveWebSockets } from '../../../broker/listeners/websocket-upgrade.ts';
import { makeCertificates } from '../../support/certificates.ts';
import { sandbox } from '../../support/running.ts';
import { bareListeners, loopbackServer, openWebSocket, pem } from './clients.ts';

const POLICY = { allowed: ['https://Panel.example/', 'app://hmi'], secure: false, ownsName: (name) => name === 'pump' };

test("programs and named pages are told from strangers' pages", (t) => {
  const foreign = (origin, host, policy) => foreignOrigin({ origin, host }, { ...POLICY, ...policy }) !== undefined;
  for (const [origin, host] of [
    [undefined, 'anything.example:9001'],
    ['http://127.0.0.1:9001', '127.0.0.1:9001'],
    ['https://localhost:9001', 'localhost:9001'],
    ['https://localhost:80', 'localhost:80'],
    ['http://[::1]:9001', '[::1]:9001'],
    ['http://pump', 'PUMP'],
    ['https://panel.example:443', '127.0.0.1:9001'],
    ['app://hmi', '127.0.0.1:9001'],
  ]) {
    t.false(foreign(origin, host), `${origin} at ${host}`);
  }
  for (const [origin, host] of [
    ['https://pages.example', '127.0.0.1:9001'],
    ['null', '127.0.0.1:9001'],
    ['', '127.0.0.1:9001'],
    ['file://', '127.0.0.1:9001'],
    ['app://other', '127.0.0.1:9001'],
    ['http://localhost:3000', 'localhost:9001'],
    ['https://localhost', 'localhost'],
    ['http://192.0.2.1:9001', '127.0.0.1:9001'],
    ['http://rebound.example:9001', 'rebound.example:9001'],
    ['http://127.0.0.1.example:9001', '127.0.0.1.example:9001'],
    ['http://panel.example', '127.0.0.1:9001'],
    ['https://panel.example.org', '127.0.0.1:9001'],
    ['http://127.0.0.1:9001', undefined],
  ]) {
    t.true(foreign(origin, host), `${origin} at ${host}`);
  }
  t.true(foreign('http://localhost', 'localhost', { secure: true }));
});

test("a loopback listener refuses a stranger's page, also after DNS rebinding, and logs the cure", async (t) => {
  const { ws, arrivals, lines } = await bareListeners(t, { wsPort: 0, allowOrigin: ['https://panel.example'] });
  const rebound = `pages.example:${ws.port}`;
  for (const options of [
    { origin: 'https://pages.example' },
    { origin: 'https://pages.example', protocolVersion: 8 },
    { origin: 'null' },
    { origin: `http://${rebound}`, headers: { host: rebound } },
  ]) {
    await t.throwsAsync(openWebSocket(t, ws, options), { message: /403/ });
  }
  t.is(arrivals.length, 0);
  t.regex(lines[0], /web page at "https:\/\/pages\.example".*--allow-origin/);
  for (const origin of [undefined, `https://127.0.0.1:${ws.port}`, 'https://panel.example']) {
    await openWebSocket(t, ws, { origin });
    t.deepEqual(arrivals.pop().visitor, { address: '127.0.0.1', local: true });
  }
});

test("where a login is needed, a stranger's page may try a password but not the browser's certificate", async (t) => {
  const { ca, cert, key, client } = makeCertificates(sandbox(t).directory);
  const certificates = new Certificates({ cert, key, clientCa: ca }, { info() {} });
  certificates.watch.stop();
  const visitors = [];
  const reception = new Reception(false, { warn() {} }, (_stream, visitor) => visitors.push(visitor));
  const policy = { ...POLICY, secure: true, trusting: false, maxPacketBytes: 1024 };
  const wss = await loopbackServer(t, serveWebSockets(certificates.serve(createServer), reception, policy));

  const browser = pem({ ca, ...client('alice') });
  for (const origin of ['https://panel.example', 'https://pages.example']) {
    await openWebSocket(t, wss, { ...browser, origin });
  }
  t.deepEqual(visitors, [
    { address: '127.0.0.1', local: false, certified: 'alice' },
    { address: '127.0.0.1', local: false },
  ]);
});
