import { once } from 'node:events';
import { request } from 'node:http';
import test from 'ava';
import { Refusal, readJson, serveApi } from '../../wire/http/api.ts';

const JSON_TYPE = { 'content-type': 'application/json' };

async function served(t, more = {}) {
  const pages = new Map([['/echo', { POST: async ({ request }) => ({ got: await readJson(request, 100) }) }]]);
  const { endpoint, close } = await serveApi({ host: '127.0.0.1', port: 0 }, 'test', {
    status: () => ({}),
    identify: async () => ({}),
    dashboard: { assets: () => new Map(), admit() {} },
    pages,
    ...more,
  });
  t.teardown(close);
  async function code(path, headers = {}, body = undefined) {
    const sent = request({ ...endpoint, path, headers, method: body ? 'POST' : 'GET', agent: false }).end(body);
    const [response] = await once(sent, 'response');
    return response.resume().statusCode;
  }
  return { code, origin: `http://127.0.0.1:${endpoint.port}` };
}

test('a page of another origin is refused, by fetch, form, image or a rebound name', async (t) => {
  const { code, origin } = await served(t);
  for (const headers of [
    { origin: 'http://pages.example' },
    { origin: 'http://127.0.0.1:1' },
    { origin: 'null' },
    { 'sec-fetch-site': 'cross-site', 'sec-fetch-dest': 'image' },
    { host: 'pages.example', origin: 'http://pages.example' },
  ]) {
    t.is(await code('/api/status', headers), 403);
    t.is(await code('/echo', { ...JSON_TYPE, ...headers }, '1'), 403);
  }
  t.is(await code('/echo', { 'content-type': 'text/plain' }, '1'), 415);
  t.is(await code('/echo', { ...JSON_TYPE, origin, 'sec-fetch-site': 'same-origin' }, '1'), 200);
  t.is(await code('/api/status', { 'sec-fetch-site': 'cross-site', 'sec-fetch-dest': 'document' }), 200);
});

test('a body is refused past its limit, whether or not it declares its length', async (t) => {
  const { code } = await served(t);
  t.is(await code('/echo', JSON_TYPE, '1'.repeat(100)), 200);
  t.is(await code('/echo', JSON_TYPE, '1'.repeat(101)), 413);
  t.is(await code('/echo', { ...JSON_TYPE, 'transfer-encoding': 'chunked' }, '1'.repeat(101)), 413);
  t.is(await code('/echo', JSON_TYPE, '{'), 400);
});

test('every page but /healthz is behind the guard', async (t) => {
  const { code } = await served(t, { identify: () => Promise.reject(new Refusal(401, 'no')) });
  t.deepEqual(
    [await code('/healthz'), await code('/api/status'), await code('/echo', JSON_TYPE, '1')],
    [200, 401, 401],
  );
});
