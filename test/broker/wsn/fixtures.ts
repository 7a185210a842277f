import test from 'ava';
import { passFile, readPass } from '../../../wire/http/operator.ts';
import { runBroker } from '../../support/running.ts';
import { hasSchemas, validate } from '../../support/schemas.ts';
import { endpoint, soapServer, topic } from '../../support/soap.ts';
import { until } from '../../support/wait.ts';

/** Starts what all tests of a file share, before any is declared. `start` is given a stand-in for a test. */
export async function forAllTests(start) {
  const teardowns = [];
  const started = await start({ passed: true, teardown: (teardown) => teardowns.unshift(teardown) });
  test.after.always(async () => {
    for (const teardown of teardowns) await teardown();
  });
  return started;
}

/** Gives a function that notes a client or a server. All that the broker has sent them is validated after the file's tests. */
export function validatedPeers() {
  const peers = [];
  (hasSchemas ? test.after : test.after.skip)('all that the broker has sent is valid', (t) => {
    validate(t, ...peers.flatMap(({ answers, requests }) => answers ?? requests.map(({ text }) => text)));
  });
  return (peer) => {
    peers.push(peer);
    return peer;
  };
}

/** Stops a broker, and starts it again at the same HTTP port. */
export async function restart(t, broker, settings = {}) {
  await broker.stop();
  return runBroker(t, { data: broker.data, httpPort: broker.http.port, ...settings });
}

/** Changes users or rules as the operator. */
export async function administer(broker, change) {
  const headers = {
    authorization: `Bearer ${readPass(passFile(broker.data)).token}`,
    'content-type': 'application/json',
  };
  const url = `http://127.0.0.1:${broker.http.port}/api/access`;
  const response = await fetch(url, { method: 'POST', headers, body: JSON.stringify(change) });
  if (!response.ok) throw new Error(await response.text());
}

export const item = (text) => `<i xmlns="urn:t">${text}</i>`;
export const items = (...texts) => texts.map(item);
export const texts = (messages) => messages.map(({ text }) => text);
export const xpath = (expression) =>
  `<wsnt:MessageContent Dialect="http://www.w3.org/TR/1999/REC-xpath-19991116">${expression}</wsnt:MessageContent>`;

export function registerBody(publisher, ...topics) {
  const demand = publisher ? '<br:Demand>true</br:Demand>' : '';
  const reference = publisher ? endpoint('br:PublisherReference', publisher) : '';
  return `<br:RegisterPublisher>${reference}${topics.map((each) => topic('br:Topic', each)).join('')}${demand}</br:RegisterPublisher>`;
}

export const faultAnswer = (detail = '') => ({
  status: 500,
  body: `<s:Fault><faultcode>s:Server</faultcode><faultstring>no</faultstring><detail>${detail}</detail></s:Fault>`,
});

/**
 * A publisher on demand, whose `calls` read like `Subscribe` and `Pause`. `otherwise` may give another answer to a
 * call, and `times` is the XML for the times in its responses.
 */
export async function demandPublisher(t, { otherwise = () => undefined, times = '', manager } = {}) {
  const calls = [];
  const consumers = [];
  const publisher = await soapServer(t, (request) => {
    const { name } = request.content;
    calls.push(name.replace('Subscription', ''));
    if (name === 'Subscribe') consumers.push(request.addressIn('ConsumerReference'));
    const address = manager ?? `${publisher.url}/${consumers.length}`;
    const reference = name === 'Subscribe' ? endpoint('wsnt:SubscriptionReference', address) : '';
    return (
      otherwise(calls.at(-1), calls.length) ?? {
        body: `<wsnt:${name}Response>${reference}${times}</wsnt:${name}Response>`,
      }
    );
  });
  /** Waits for so many calls, and gives those. */
  const called = (count) => until(() => calls.length >= count && calls.slice(0, count), `${count} calls`);
  return Object.assign(publisher, { calls, consumers, called });
}
