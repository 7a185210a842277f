import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { createServer as createSecureServer } from 'node:https';
import { createServer as createTcpServer } from 'node:net';
import { text } from 'node:stream/consumers';
import { setImmediate } from 'node:timers/promises';
import test from 'ava';
import { AllowList, allowListEntry } from '../../../broker/data/wsn/calls/allow-list.ts';
import { CallError } from '../../../broker/data/wsn/calls/call-error.ts';
import { HttpClient } from '../../../broker/data/wsn/calls/http-client.ts';
import { Names } from '../../../broker/data/wsn/calls/names.ts';
import { refusal } from '../../../broker/data/wsn/calls/policy.ts';
import { parseTarget } from '../../../broker/data/wsn/calls/target.ts';
import { makeCertificates } from '../../support/certificates.ts';
import { temporaryDirectory } from '../../support/processes.ts';
import { until } from '../../support/wait.ts';

// Addresses beyond loopback go only to the policy, which is a pure function, and never to an HttpClient.

const RULES = { ownPorts: () => [7780], hostAddresses: () => ['192.0.2.7', '2001:db8::7'] };
const LOCAL = { requester: 'loopback', body: 'hello' };
const REMOTE = { ...LOCAL, requester: 'remote' };

function judge(url, requester, { allow, address } = {}) {
  const { host, port } = parseTarget(url);
  const allowList = allow && new AllowList(allow);
  return refusal({ host, address: address ?? host, port }, requester, { ...RULES, allowList }) ?? 'allowed';
}

class HandClock {
  #nowMs = 0;
  timers = new Set();
  nowMs = () => this.#nowMs;

  after(delayMs, action) {
    const timer = { atMs: this.#nowMs + delayMs, action, cancel: () => this.timers.delete(timer) };
    this.timers.add(timer);
    return timer;
  }

  advance(byMs) {
    this.#nowMs += byMs;
    for (const timer of this.timers) if (timer.atMs <= this.#nowMs && timer.cancel()) timer.action();
  }
}

function createCaller(t, options = {}) {
  const caller = new HttpClient({ ownPorts: () => [], resolve: async () => ['127.0.0.1'], ...options });
  t.teardown(() => caller.close());
  return caller;
}

async function listen(t, server) {
  const sockets = [];
  server.on('connection', (socket) => sockets.push(socket));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  t.teardown(() => {
    for (const socket of sockets) socket.destroy();
    server.close();
  });
  const { port } = server.address();
  return { port, sockets, url: `http://consumer.test:${port}` };
}

async function consumer(t, answer = (response) => response.end()) {
  const requests = [];
  const server = createServer(async (request, response) => {
    requests.push({ method: request.method, url: request.url, headers: request.headers, body: await text(request) });
    answer(response, request);
  });
  return { requests, ...(await listen(t, server)) };
}

async function fails(t, call, kind, message) {
  const error = await t.throwsAsync(call, { instanceOf: CallError, message });
  t.is(error.kind, kind);
  return error;
}

test('some addresses are refused to everybody, however spelled and whatever the allow list says', (t) => {
  for (const [reason, hosts] of [
    [/link-local/, ['169.254.169.254', '169.254.0.1.', '2852039166', '0xa9fea9fe', '0251.0376.0.1', '169.254.1']],
    [/link-local/, ['[fe80::1]', '[febf::1]', '[::ffff:169.254.169.254]', '[64:ff9b::169.254.169.254]']],
    [/unspecified/, ['0.0.0.0', '0', '0.1.2.3', '[::]', '[::ffff:0.0.0.0]']],
    [/multicast/, ['224.0.0.1', '239.255.77.77', '255.255.255.255', '[ff02::1]']],
    [/metadata/, ['[fd00:ec2::254]', '100.100.100.200', '[::ffff:100.100.100.200]', '168.63.129.16']],
    [/stands for an IPv4/, ['[::169.254.169.254]', '[::127.0.0.1]', '[64:ff9b::127.0.0.1]', '[2002:a9fe:a9fe::]']],
    [/stands for an IPv4/, ['[::ffff:0:127.0.0.1]', '[64:ff9b:1::a9fe:a9fe]']],
  ]) {
    for (const host of hosts) t.regex(judge(`http://${host}/`, 'loopback', { allow: ['0.0.0.0/0', '::/0'] }), reason);
  }
  t.regex(judge('http://a.test/', 'loopback', { address: 'fe80::1%eth0' }), /link-local/);
  t.regex(judge('http://a.test/', 'loopback', { address: 'localhost' }), /not an IP address/);
});

test('loopback is only for a requester on loopback, and other hosts are for anybody', (t) => {
  for (const host of ['127.0.0.1', '127.255.0.9', '127.1', '2130706433', '0x7f.1', '[::1]', '[::ffff:127.0.0.1]']) {
    t.is(judge(`http://${host}/`, 'loopback'), 'allowed');
    t.regex(judge(`http://${host}/`, 'remote', { allow: ['127.0.0.0/8', '::1'] }), /is loopback/);
  }
  for (const host of ['10.1.2.3', '169.255.0.1', '192.0.2.7', '[2001:db8::1]', '[fd12::1]', '[64:ff9b::192.0.2.9]']) {
    t.is(judge(`http://${host}/`, 'remote'), 'allowed');
  }
});

test("the broker's own ports are refused on every address of its host, and only there", (t) => {
  for (const host of ['127.0.0.1', '127.9.9.9', '[::1]', '192.0.2.7', '[::ffff:192.0.2.7]', '[2001:db8:0::7]']) {
    t.regex(judge(`http://${host}:7780/`, 'loopback'), /port 7780 of .* is the broker's own/);
  }
  t.is(judge('http://192.0.2.8:7780/', 'remote'), 'allowed');
});

test('the allow list takes names, suffixes, addresses and ranges, each with or without a port', (t) => {
  const allow = [
    'One.test',
    '*.shop.test:443',
    'bücher.test',
    '10.0.0.0/8',
    '192.0.2.1:81',
    '[fd12::1]:82',
    'fd34::/16',
  ];
  const allowed = (url, address) => judge(url, 'remote', { allow, address }) === 'allowed';
  for (const url of ['http://ONE.test.:9/', 'https://a.b.shop.test/', 'http://bücher.test/']) {
    t.true(allowed(url, '192.0.2.9'), url);
  }
  for (const url of ['http://a.one.test/', 'http://a.shop.test/', 'https://shop.test/', 'https://workshop.test/']) {
    t.false(allowed(url, '192.0.2.9'), url);
  }
  t.true(allowed('http://any.test/', '10.2.3.4'));
  for (const host of ['192.0.2.1:81', '[fd12::1]:82', '[fd34::5]']) t.true(allowed(`http://${host}/`), host);
  for (const host of ['192.0.2.1:82', '[fd12::1]', '11.0.0.1']) t.false(allowed(`http://${host}/`), host);
  t.regex(judge('http://10.0.0.1/', 'remote', { allow: [] }), /allow list/);
});

test('a malformed entry of the allow list is refused', (t) => {
  for (const entry of [
    '',
    '*',
    'a.*.test',
    'http://a.test',
    'a.test/8',
    'a.test:0',
    'a:65536',
    '10.0.0.0/33',
    '10.1',
  ]) {
    t.regex(allowListEntry.safeParse(entry).error?.issues[0].message ?? 'accepted', /^a host name, \*\.suffix/, entry);
  }
});

test('a POST arrives whole, with its credentials as Basic, and the connection is used again', async (t) => {
  const { port, url, requests, sockets } = await consumer(t, (response) =>
    response.writeHead(500, { 'content-type': 'text/xml' }).end('<fault/>'),
  );
  const caller = createCaller(t);
  const post = { ...LOCAL, headers: { soapaction: '""' }, body: 'grüß' };
  const answer = await caller.post(`http://ann:p%40ss%@consumer.test:${port}/in?a=1#part`, post);
  t.deepEqual(answer, { status: 500, contentType: 'text/xml', body: Buffer.from('<fault/>'), truncated: false });
  const headers = { host: `consumer.test:${port}`, soapaction: '""', authorization: `Basic ${btoa('ann:p@ss%')}` };
  t.like(requests[0], { method: 'POST', url: '/in?a=1', body: 'grüß', headers: { ...headers, 'content-length': '6' } });

  await caller.post(url, LOCAL);
  t.is(requests[1].headers.authorization, undefined);
  t.is(sockets.length, 1);
});

test('what the policy refuses is never connected to', async (t) => {
  const { port, url, sockets } = await consumer(t);
  const ownPorts = [];
  const caller = createCaller(t, { ownPorts: () => ownPorts });
  await caller.vet(url, 'loopback');
  await fails(t, caller.vet(url, 'remote'), 'forbidden', /127.0.0.1 is loopback/);
  await fails(t, caller.post(url, REMOTE), 'forbidden', /is loopback/);
  await fails(t, caller.post(`http://127.1:${port}/`, REMOTE), 'forbidden', /is loopback/);
  ownPorts.push(port);
  await fails(t, caller.post(url, LOCAL), 'forbidden', /the broker's own/);
  await fails(t, createCaller(t, { allow: ['127.0.0.2'] }).post(url, LOCAL), 'forbidden', /allow list/);
  const unasked = createCaller(t, { allow: ['other.test'], resolve: async () => t.fail('the name was looked up') });
  await fails(t, unasked.post(url, LOCAL), 'forbidden', /allow list/);
  t.is(sockets.length, 0);
});

test("an open connection to loopback is not a remote requester's to use", async (t) => {
  const { url, requests } = await consumer(t);
  const caller = createCaller(t);
  await caller.post(url, LOCAL);
  await fails(t, caller.post(url, REMOTE), 'forbidden', /is loopback/);
  t.is(requests.length, 1);
});

test('of several addresses only the permitted are tried, and a name that moves is judged again', async (t) => {
  const { url, sockets } = await consumer(t);
  const clock = new HandClock();
  let addresses = ['127.0.0.1', '127.0.0.2'];
  const caller = createCaller(t, { clock, allow: ['127.0.0.2'], resolve: async () => addresses });
  await fails(t, caller.post(url, LOCAL), 'failed', /127\.0\.0\.2/);
  addresses = ['127.0.0.1'];
  clock.advance(60_000);
  await caller.vet(url, 'loopback');
  await setImmediate();
  await fails(t, caller.post(url, LOCAL), 'forbidden', /allow list/);
  t.is(sockets.length, 0);
});

test('vetting tells a forbidden URL from a name without an address, and repeats no secret', async (t) => {
  const clock = new HandClock();
  const resolve = (name) => (name === 'slow.test' ? new Promise(() => {}) : Promise.reject({ code: 'ENOTFOUND' }));
  const caller = createCaller(t, { clock, resolve });
  const vet = (url) => caller.vet(url, 'loopback');
  const errors = [
    await fails(t, vet('ftp://ann:secret@a.test/'), 'forbidden', /not an http or https URL/),
    await fails(t, vet('http://ann:secret@/'), 'forbidden', /not an http or https URL/),
    await fails(t, vet('http://ann:secret@127.0.0.1:0/'), 'forbidden', /no port 0/),
    await fails(t, vet('http://ann:secret@a.test/?secret'), 'unresolved', /http:\/\/a.test .*ENOTFOUND/),
  ];
  t.notRegex(errors.join(), /secret/);
  const slow = vet('http://slow.test/');
  clock.advance(5000);
  await fails(t, slow, 'unresolved', /in 5 s/);
});

test('a redirect is an answer, and is not followed', async (t) => {
  const elsewhere = await consumer(t);
  const { url } = await consumer(t, (response) => response.writeHead(307, { location: elsewhere.url }).end());
  t.like(await createCaller(t).post(url, LOCAL), { status: 307 });
  t.is(elsewhere.sockets.length, 0);
});

test('a long answer is cut at the limit, with its connection', async (t) => {
  const { url, sockets } = await consumer(t, (response) => response.write('x'.repeat(100)));
  const answer = await createCaller(t).post(url, { ...LOCAL, maxResponseBytes: 4 });
  t.like(answer, { status: 200, body: Buffer.from('xxxx'), truncated: true });
  await until(() => sockets[0].destroyed, 'the connection to end');
});

test('an answer that breaks off or changes protocol is a failure', async (t) => {
  for (const reply of [
    '',
    'HTTP/1.1 200 OK\r\ncontent-length: 9\r\n\r\nhalf',
    'HTTP/1.1 101 Switching Protocols\r\nconnection: upgrade\r\nupgrade: other\r\n\r\n',
  ]) {
    const { url } = await consumer(t, (response) => response.socket.end(reply));
    await fails(t, createCaller(t).post(url, LOCAL), 'failed', /connection/);
  }
});

test('an answer that trickles and a handshake that hangs run out of time', async (t) => {
  const clock = new HandClock();
  const caller = createCaller(t, { clock });
  const trickler = await consumer(t, (response) => response.write('x'));
  const mute = await listen(t, createTcpServer());
  const trickled = caller.post(trickler.url, LOCAL);
  const hung = caller.post(`https://consumer.test:${mute.port}/`, LOCAL);
  await until(() => trickler.requests.length > 0 && mute.sockets.length > 0, 'both calls');
  clock.advance(10_000);
  await fails(t, hung, 'failed', /no connection in 10 s/);
  clock.advance(20_000);
  await fails(t, trickled, 'failed', /no whole answer in 30 s/);
  await until(() => trickler.sockets[0].destroyed, 'the connection to end');
  t.is(clock.timers.size, 0);
});

test('a certificate from an unknown authority is refused', async (t) => {
  const { cert, key } = makeCertificates(temporaryDirectory(t));
  const server = createSecureServer({ cert: readFileSync(cert), key: readFileSync(key) }, () => t.fail('it was sent'));
  const { port } = await listen(t, server);
  await fails(t, createCaller(t).post(`https://localhost:${port}/`, LOCAL), 'failed', /certificate/);
});

test('dead consumers hold up no live one at the same port, and end on a signal or on close', async (t) => {
  const { url, requests } = await consumer(t, (response, request) => request.url === '/live' && response.end());
  const caller = createCaller(t);
  const stop = new AbortController();
  const stopped = caller.post(url, { ...LOCAL, signal: stop.signal });
  const dead = Array.from({ length: 50 }, () => caller.post(url, LOCAL));
  await until(() => requests.length === 51, 'the calls to the dead');
  t.like(await caller.post(`${url}/live`, LOCAL), { status: 200 });
  stop.abort();
  await fails(t, stopped, 'aborted', /stopped/);
  caller.close();
  await Promise.all([...dead, caller.post(url, LOCAL)].map((call) => fails(t, call, 'aborted', /stopped/)));
});

function createNames() {
  const clock = new HandClock();
  const asked = [];
  const names = new Names(clock, (name) => new Promise((answer, fail) => asked.push({ name, answer, fail })));
  return { clock, asked, names };
}

test('look-ups of one name are shared, and two names at most are looked up at once', async (t) => {
  const { asked, names } = createNames();
  const results = ['a', 'a', 'b', 'c', 'd'].map((name) => names.resolve(name));
  await setImmediate();
  t.is(asked.map(({ name }) => name).join(), 'a,b');
  asked[0].answer(['127.0.0.1']);
  for (const result of [results[0], results[1], names.resolve('a')]) t.like(await result, { addresses: ['127.0.0.1'] });
  await setImmediate();
  t.is(asked.map(({ name }) => name).join(), 'a,b,c');
});

test('a name keeps its last answer until a name server says otherwise', async (t) => {
  const { clock, asked, names } = createNames();
  const seen = [];
  for (const code of [undefined, 'EAI_AGAIN', 'ENOTFOUND', 'ENOTFOUND']) {
    const result = names.resolve('a');
    await setImmediate();
    if (code) asked.at(-1).fail({ code });
    else asked.at(-1).answer(['127.0.0.1']);
    seen.push((await result).addresses.length);
    await setImmediate();
    clock.advance(60_000);
  }
  t.deepEqual(seen, [1, 1, 1, 0]);
});

test('names that were slow leave a thread to the others', async (t) => {
  const { clock, asked, names } = createNames();
  const slow = ['x', 'y', 'z'];
  for (const name of slow) {
    const result = names.resolve(name);
    await setImmediate();
    clock.advance(10_000);
    asked.pop().fail({ code: 'EAI_AGAIN' });
    await result;
  }
  clock.advance(60_000);
  for (const name of [...slow, 'new']) names.resolve(name);
  await setImmediate();
  t.is(asked.map(({ name }) => name).join(), 'x,new');
});
