import { createHash, X509Certificate } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import test from 'ava';
import packets from 'mqtt-packet';
import { chromium } from 'playwright-core';
import { PACKAGE_ROOT, temporaryDirectory } from '../support/processes.ts';
import { mosquittoPub, mosquittoSub, startTwoClusters } from './real-clients.ts';

const BUNDLE = join(PACKAGE_ROOT, 'node_modules/mqtt/dist/mqtt.min.js');
const PANEL = 'http://panel.test';
const STRANGER = 'http://stranger.test';

/** Chromium in the host's network namespace. Every name under .test leads to loopback, and no other anywhere. */
async function startBrowser(t, { host, certificates }) {
  const executablePath = join(temporaryDirectory(t), 'chromium');
  writeFileSync(executablePath, `#!/bin/sh\nexec ip netns exec ${host.namespace} chromium "$@"\n`, { mode: 0o755 });
  const publicKey = new X509Certificate(readFileSync(certificates.cert)).publicKey.export({
    type: 'spki',
    format: 'der',
  });
  const args = [
    '--host-resolver-rules=MAP *.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1',
    `--ignore-certificate-errors-spki-list=${createHash('sha256').update(publicKey).digest('base64')}`,
    '--no-proxy-server',
    // Not every browser keeps pages away from loopback, so the broker has to.
    '--disable-features=LocalNetworkAccessChecks,LocalNetworkAccessChecksWebSockets',
  ];
  const browser = await chromium.launch({ executablePath, args });
  t.teardown(() => browser.close());
  return browser;
}

/** A page with the bundle. The test stands in for its server, so the origin may be any, even a broker's port. */
async function openPage(browser, origin) {
  const page = await browser.newPage();
  await page.route(`${origin}/page`, (route) =>
    route.fulfill({ contentType: 'text/html', body: '<title>Page</title>' }),
  );
  await page.goto(`${origin}/page`);
  await page.addScriptTag({ path: BUNDLE });
  return page;
}

/** Connects the page's `client`, which notes what it gets in `received`. Gives whether it was let in. */
function connect(page, url, options = {}) {
  return page.evaluate(
    ([url, options]) =>
      new Promise((resolve) => {
        window.received = [];
        window.client = mqtt.connect(url, { reconnectPeriod: 0, ...options });
        client.on('message', (topic, payload, { qos, retain }) =>
          received.push(`${qos} ${retain} ${topic} ${payload}`),
        );
        client.on('connect', () => resolve(true));
        client.on('close', () => resolve(false));
        client.on('error', () => {});
      }),
    [url, options],
  );
}

async function take(page, count) {
  await page.waitForFunction((count) => received.length >= count, count, { polling: 10, timeout: 10_000 });
  return page.evaluate(() => received.splice(0));
}

async function exchange(t, page, { a1 }, url, options) {
  const root = `v${options.protocolVersion}`;
  const peer = await mosquittoSub(t, a1, '%q %t %p', '-q', 2, '-t', `${root}/up/#`);
  await mosquittoPub(t, a1, '-q', 1, '-r', '-t', `${root}/down`, '-m', 'kept');
  t.true(await connect(page, url, { ...options, will: { topic: `${root}/up/will`, payload: 'gone', qos: 1 } }));
  await page.evaluate((filter) => client.subscribeAsync(filter, { qos: 2 }), `${root}/down`);
  t.deepEqual(await take(page, 1), [`1 true ${root}/down kept`]);
  for (const qos of [0, 1, 2]) {
    await mosquittoPub(t, a1, '-q', qos, '-t', `${root}/down`, '-m', 'på gång');
    t.deepEqual(await take(page, 1), [`${qos} false ${root}/down på gång`]);
    await page.evaluate(([topic, qos]) => client.publishAsync(topic, 'on', { qos }), [`${root}/up`, qos]);
    t.is((await peer.take(qos + 1))[qos], `${qos} ${root}/up on`);
  }
  await page.close();
  t.is((await peer.take(4))[3], `1 ${root}/up/will gone`);
}

test('the mqtt package works in Chromium, and pages of other origins cannot use the loopback listeners', async (t) => {
  const network = await startTwoClusters(t, { allowOrigin: PANEL });
  const { a1, b2, addUser } = network;
  const browser = await startBrowser(t, network);
  const [ws, wss] = [`ws://127.0.0.1:${b2.wsPort}/mqtt`, `wss://127.0.0.1:${b2.wssPort}`];

  await exchange(t, await openPage(browser, PANEL), network, ws, { protocolVersion: 3, protocolId: 'MQIsdp' });
  await exchange(t, await openPage(browser, PANEL), network, ws, { protocolVersion: 4 });
  await exchange(t, await openPage(browser, PANEL), network, wss, { protocolVersion: 5 });

  // WebSocket.
  const stranger = await openPage(browser, STRANGER);
  t.false(await connect(stranger, ws));
  await b2.waitFor(/web page at .*stranger\.test.*--allow-origin/);
  t.false(await connect(stranger, wss));
  t.false(await connect(await openPage(browser, 'http://127.0.0.1:8080'), ws));

  // DNS rebinding: the page's own name and port now lead to the broker.
  const rebound = (port) => openPage(browser, `${STRANGER}:${port}`);
  t.false(await connect(await rebound(a1.wsPort), `ws://stranger.test:${a1.wsPort}`));
  await a1.waitFor(/web page at .*stranger\.test:\d+/);
  t.is(await (await rebound(b2.httpPort)).evaluate(async () => (await fetch('/api/status')).status), 403);

  // A post needs no leave from the server. Its body may be MQTT, and a form's may look like JSON.
  const victim = await mosquittoSub(t, b2, '%p', '-t', 'valve');
  const smuggled = [
    { cmd: 'connect', clientId: 'page' },
    { cmd: 'publish', topic: 'valve', payload: 'open' },
  ];
  const bytes = [...Buffer.concat(smuggled.map((packet) => packets.generate(packet)))];
  for (const port of [b2.mqttPort, b2.wsPort]) {
    const post = ([url, bytes]) =>
      fetch(url, { method: 'POST', mode: 'no-cors', body: new Uint8Array(bytes) }).then(
        () => {},
        () => {},
      );
    await stranger.evaluate(post, [`http://127.0.0.1:${port}`, bytes]);
  }
  await mosquittoPub(t, b2, '-t', 'valve', '-m', 'shut');
  t.deepEqual(await victim.take(1), ['shut']);
  for (const path of ['/api/forget?name=a', '/api/access']) {
    const page = await openPage(browser, STRANGER);
    const action = `http://127.0.0.1:${b2.httpPort}${path}`;
    await page.setContent(`<form method="post" enctype="text/plain" action="${action}"><button>Go</button></form>`);
    const [response] = await Promise.all([page.waitForResponse(action), page.click('button')]);
    t.is(response.status(), 403);
  }

  await addUser('ann', 'hush');
  const panel = await openPage(browser, PANEL);
  t.false(await connect(panel, wss));
  t.false(await connect(panel, wss, { username: 'ann', password: 'wrong' }));
  t.true(await connect(panel, wss, { username: 'ann', password: 'hush' }));
  t.false(await connect(stranger, ws));
});
