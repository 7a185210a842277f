import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import test from 'ava';
import { connect } from '../../client-jms-shim/index.ts';
import { mqttClient } from '../support/mqtt.ts';
import { createNetwork, run, startServer, untilFormed } from '../support/processes.ts';
import { until } from '../support/wait.ts';
import {
  card,
  leastContrast,
  misplacedLabels,
  openDashboard,
  PHONE,
  photograph,
  scrollsSideways,
  shows,
  startBrowser,
} from './dashboard-browser.ts';
import { clusterOf, fanOutOf, largeNetwork, networkOf, serveMock } from './dashboard-mock.ts';

const MARKUP = '<img src=x onerror=alert(1)>"\'&amp;<b>';

let browser = null;
test.before(async () => {
  browser = await startBrowser();
});
test.after.always(() => browser?.close());

const open = (t, { url, httpPort }, options) =>
  openDashboard(t, browser, url ?? `http://127.0.0.1:${httpPort}/`, options);
const clientOf = (t, broker, options) => mqttClient(t, { host: '127.0.0.1', port: broker.mqttPort }, options);
const goTo = (page, name) => page.getByRole('link', { name }).click();
const firstColumn = (section) => `#${section}-rows td:first-child`;

function hopsOn(page) {
  const named = (hops) => hops.map(({ dataset }) => `${dataset.from} > ${dataset.to}`).sort();
  return page.locator('#drawing .hop').evaluateAll(named);
}

test('a broker and the manager draw a fan-out tree, a failover, and a site that is away and returns', async (t) => {
  const network = await createNetwork(t);
  const manager = await network.manager();
  const atManager = await open(t, manager);
  await shows(atManager, '#banner', /No representative is connected/);
  await photograph(atManager, 'manager-alone');

  const start = (name) => network.broker(name, { manager: manager.address });
  const control = await start('control1');
  await untilFormed([control]);
  const [harbour1, quarry] = await Promise.all([start('harbour1'), start('quarry1')]);
  await untilFormed([control, harbour1, quarry]);
  const harbour2 = await start('harbour2');
  await untilFormed([control, harbour1, harbour2, quarry]);
  const page = await open(t, control);
  for (const one of [page, atManager]) {
    await shows(one, '.card .representative', ['control1', 'harbour1', 'quarry1']);
    await shows(one, `${card('harbour')} .member`, ['harbour2']);
  }
  await shows(page, '#links-rows tr', /harbour → controltree.* ms.*B\/s/);

  const session = { clean: false, clientId: 'panel', properties: { sessionExpiryInterval: 3600 } };
  await (await clientOf(t, quarry, session)).subscribeAsync('plant/#', { qos: 1 });
  await (await clientOf(t, harbour2)).subscribeAsync('plant/alarm');
  await page.fill('#topic', 'plant/+');
  await shows(page, '#fan-out-note', /plant\/\+/);
  await page.fill('#topic', 'plant/alarm');
  await shows(page, '.card .tag', ['origin', 'subscriber', 'subscriber']);
  t.deepEqual(await hopsOn(page), ['control > harbour', 'control > quarry']);
  await photograph(page, 'fan-out');
  await page.selectOption('#origin', 'harbour');
  await shows(page, `${card('harbour')} .tag`, ['origin']);
  t.regex((await hopsOn(page)).join(), /> quarry/);
  await page.selectOption('#origin', '');

  await harbour1.kill();
  for (const one of [page, atManager]) {
    await shows(one, `${card('harbour')} .representative`, ['harbour2']);
    await shows(one, '#events li', /^elected.*harbour2/);
  }
  await photograph(page, 'failover');

  // It takes seconds to be declared lost, in which the manager's other sections are looked at.
  await quarry.kill();
  await atManager.selectOption('#via', 'harbour');
  await goTo(atManager, 'Clients');
  await shows(atManager, '#clients-section p', /sessions at harbour2/);
  await shows(atManager, '#clients-rows td.code', /^mqttjs/);
  await goTo(atManager, 'Watch');
  await shows(atManager, '#watch-note', /No message passes through the manager/);
  await goTo(atManager, 'Network');
  await photograph(atManager, 'manager');

  const publisher = await clientOf(t, control);
  await publisher.publishAsync('plant/survey', Buffer.alloc(2e6), { qos: 1 });
  await shows(page, '.card.lost .footer', ['out of reach · 2 MB held']);
  await shows(page, `${card('quarry')} .tag`, ['held']);
  await shows(page, '#away li', /^quarry2 MB held/);
  await shows(page, '#links-rows tr', /control → quarryout of reach2 MB/);
  await shows(page, '#events li', /^lost.*quarry/);
  await photograph(page, 'away');
  await quarry.restart();
  await shows(page, '.card.lost, #away li', []);
  await shows(page, '#summary div:last-child', ['Backlog0 B']);
  t.deepEqual([...page.faults, ...atManager.faults], []);
});

test('clients, tables, services, lanes and a topic are searched and shown as text, on a phone too', async (t) => {
  const network = await createNetwork(t);
  const config = join(network.directory, 'skerry.toml');
  writeFileSync(config, '[lanes.video]\nclient_ids = ["camera-*"]\n');
  const broker = await network.broker('control1', { config });
  const hostile = await clientOf(t, broker, { clientId: MARKUP });
  await hostile.subscribeAsync(`plant/${MARKUP}`);
  await (await clientOf(t, broker, { clientId: 'camera-7' })).subscribeAsync('video/#', { qos: 1 });
  const connection = await connect({ address: `127.0.0.1:${broker.mqttPort}`, failover: false });
  t.teardown(() => connection.close());
  await connection.login('tickets', () => {});
  await connection.login(MARKUP, () => {});
  const page = await open(t, broker);

  async function look(name) {
    t.is(await page.locator('main img, main b').count(), 0);
    await photograph(page, name);
    const desktop = page.viewportSize();
    await page.setViewportSize(PHONE);
    t.false(await scrollsSideways(page), name);
    await photograph(page, `${name}-phone`);
    await page.setViewportSize(desktop);
  }

  async function search(section, rows, text, found) {
    await goTo(page, section);
    await shows(page, firstColumn(section), rows);
    await look(section);
    await page.fill(`#${section}-search`, text);
    await shows(page, firstColumn(section), [found]);
  }

  await search('clients', /camera-7/, '<IMG', MARKUP);
  await search('tables', /video\/#/, 'PLANT/<', `plant/${MARKUP}`);
  await page.selectOption('#table', 'groups');
  await shows(page, '#tables-rows', ['Nothing matches “PLANT/<”.']);
  await search('services', [MARKUP, 'tickets'], 'tick', 'tickets');
  await search('lanes', /default/, 'vid', 'video');

  await goTo(page, 'Watch');
  await page.fill('#filter', 'plant/#/state');
  await page.keyboard.press('Enter');
  await shows(page, '#watch-note', /cannot be watched/);
  await page.fill('#filter', 'plant/#');
  await page.keyboard.press('Enter');
  await shows(page, '#watch-note', ['Watching plant/#']);
  await hostile.publishAsync('plant/pump/state', '{ "på": true }');
  await hostile.publishAsync(`plant/${MARKUP}`, `<script>alert(1)</script>${MARKUP}`);
  await shows(page, '#watch-rows td.code', [`plant/${MARKUP}`, 'plant/pump/state']);
  await shows(page, '#watch-rows pre', [`<script>alert(1)</script>${MARKUP}`, '{ "på": true }']);
  await look('watch');
  await page.click('#stop');
  await goTo(page, 'Clients');
  await page.fill('#clients-search', 'dashboard');
  await shows(page, '#clients-rows', /Nothing matches “dashboard”/);
  t.deepEqual(page.faults, []);
});

test('the page says that its broker is gone, recovers unaided, and asks for an administrator', async (t) => {
  const settings = (await createNetwork(t)).settings('broker', { cluster: 'control', name: 'control1' });
  const first = await startServer(t, 'broker', settings);
  const page = await open(t, first);
  await goTo(page, 'Watch');
  await page.fill('#filter', 'plant/#');
  await page.keyboard.press('Enter');
  await shows(page, '#watch-note', /Watching/);
  await first.kill();
  await shows(page, '#banner', /The broker is not answering/);
  await shows(page, '#watch-note', /broken/);
  await photograph(page, 'no-answer');

  const broker = await startServer(t, 'broker', { ...settings, httpPort: first.httpPort });
  await shows(page, '#banner', ['']);
  await shows(page, '#watch-note', /Watching/);
  await (await clientOf(t, broker)).publishAsync('plant/pump', 'back');
  await shows(page, '#watch-rows pre', ['back']);

  await page.close();
  const add = (...args) => run(t, ['user', 'add', ...args, '--password', 'hush', '--data', settings.data]);
  t.like(await Promise.all([add('operator', '--admin'), add('guest')]), [{ code: 0 }, { code: 0 }]);
  const as = (username) => open(t, broker, { httpCredentials: { username, password: 'hush' } });
  const [guest, operator] = await Promise.all([as('guest'), as('operator')]);
  await shows(guest, '#banner', /administrator.*skerry user add NAME --admin/);
  await photograph(guest, 'login');
  await shows(operator, '.card .representative', ['control1']);
  t.deepEqual([...page.faults, ...guest.faults, ...operator.faults], []);
});

test('a hundred clusters stay readable, in the dark and on a phone, and one can be found', async (t) => {
  const network = largeNetwork(100);
  const page = await open(t, await serveMock(t, { network, 'fan-out': fanOutOf(network, 9) }));

  async function assertReadable(name, cards = 100) {
    await until(async () => !(await scrollsSideways(page)), `${name} to fit`);
    t.is(await page.locator('.card').count(), cards, name);
    t.deepEqual(await misplacedLabels(page), [], name);
    t.true((await leastContrast(page)) >= 4.5, name);
    await photograph(page, name);
  }

  await shows(page, '#problems li', /disk has 180 MB/);
  await shows(page, '#links-rows tr', /3 MB of 12 MB left, about 30 s/);
  t.is(await page.locator('progress').evaluate(({ position }) => position), 0.75);
  await assertReadable('hundred');

  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  const light = await background();
  await page.emulateMedia({ colorScheme: 'dark' });
  t.not(await background(), light);
  await page.fill('#topic', 'plant/alarm');
  await shows(page, '.card.relay .tag, .card.held .tag', ['relay', 'held']);
  await assertReadable('hundred-dark');
  await page.check('#alone');
  await assertReadable('hundred-alone', 13);
  await page.fill('#topic', '');

  await page.setViewportSize(PHONE);
  await page.fill('#find', 'FERRY-2-32');
  await shows(page, '.card.found .name', ['ferry-2']);
  await page.keyboard.press('Enter');
  await shows(page, '#details h2', ['ferry-2']);
  t.is(await page.locator('#details li').count(), 32);
  await assertReadable('hundred-phone');
  t.deepEqual(page.faults, []);
});

test('an update leaves focus, selection, scrolling and a click alone, and a hidden page asks nothing', async (t) => {
  const network = largeNetwork(30);
  const mock = await serveMock(t, { network });
  const page = await open(t, mock);
  await shows(page, '#events p', /out of reach/);
  await page.focus('#find');
  for (const key of ['Tab', 'ArrowDown', 'Enter']) await page.keyboard.press(key);
  const focused = () => page.evaluate(() => document.activeElement.dataset.cluster);
  const chosen = await focused();
  t.not(chosen, 'control');
  await shows(page, '#details h2', [chosen]);
  await page.evaluate(() => {
    getSelection().selectAllChildren(document.querySelector('#events p'));
    document.querySelector('#links-rows').scrollTop = 300;
  });

  async function update(name) {
    network.clusters.unshift(clusterOf(name, null));
    network.events.unshift({ atMs: Date.now(), kind: 'joined', cluster: name, text: `${name} has joined` });
    await shows(page, `${card(name)} .name`, [name]);
  }

  await update('anchorage');
  t.is(await focused(), chosen);
  t.regex(await page.evaluate(() => getSelection().toString()), /^cluster \S+ is out of reach$/);
  t.is(await page.locator('#links-rows').evaluate(({ scrollTop }) => scrollTop), 300);
  await page.hover(card('control'));
  await page.mouse.down();
  await update('airfield');
  await page.mouse.up();
  await shows(page, '#details h2', ['control']);

  // A headless page is never hidden, so it is told that it is, and then time passes on its clock.
  await page.clock.install();
  const fetchesAfter = async (hidden) => {
    await page.evaluate((value) => {
      window.fetches = 0;
      window.fetch = () => new Promise(() => fetches++);
      Object.defineProperty(document, 'hidden', { value, configurable: true });
      document.dispatchEvent(new Event('visibilitychange'));
    }, hidden);
    await page.clock.runFor(20_000);
    return page.evaluate(() => fetches);
  };
  t.is(await fetchesAfter(true), 0);
  t.is(await fetchesAfter(false), 1);
  await shows(page, '#banner', /not answering/);
  t.deepEqual(page.faults, []);
});

test('markup in any name or report stays text, even in a tree with a loop', async (t) => {
  const [hostile, other] = [clusterOf(MARKUP, 'other', [MARKUP]), clusterOf('other', MARKUP)];
  Object.assign(hostile.members[0].figures, { problems: [MARKUP], version: MARKUP });
  const network = {
    ...networkOf([hostile, other, clusterOf('orphan', 'unknown')]),
    away: [{ name: MARKUP, cluster: MARKUP, heldBytes: 0, holdLeftMs: null }],
    events: [{ atMs: 0, kind: 'lost', cluster: MARKUP, text: MARKUP }],
  };
  const page = await open(t, await serveMock(t, { network }));
  await page.click('#problems button');
  await shows(page, '#details h2, #problems p, #away button, #events p', [MARKUP, MARKUP, MARKUP, MARKUP]);
  t.is(await page.locator('.card').count(), 3);
  t.is(await page.locator('main img, main b').count(), 0);
  t.deepEqual(await misplacedLabels(page), []);
  await photograph(page, 'markup');
  t.deepEqual(page.faults, []);
});
