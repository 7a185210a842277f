import { setTimeout as sleep } from 'node:timers/promises';
import { RawClient } from '../../test/support/mqtt.ts';
import { withScope } from '../scope.ts';

const PAYLOAD = 'x'.repeat(64);
const STAY_MS = 2000;
const persistent = (sessionExpiryInterval) => ({ clean: false, properties: { sessionExpiryInterval } });
const willOf = (name) => ({ will: { topic: `${name}/state`, payload: 'gone', qos: 1 } });

/** What a passing client does. Each gets a name that was never used, for its client id, filters and topics. */
const VISITS = [
  async function leavesProperly({ name, here, there, stay }) {
    const client = await here({ clientId: name, ...willOf(name) });
    await subscribe(client, `${name}/+/orders`, 1);
    await publish(await there(), `${name}/pump/orders`);
    await receive(client);
    await stay();
    client.send({ cmd: 'unsubscribe', messageId: 1, unsubscriptions: [`${name}/+/orders`] }, { cmd: 'disconnect' });
    await client.farewell();
  },

  async function vanishes({ name, here, there, stay }) {
    const watcher = await there();
    await subscribe(watcher, `${name}/#`, 1);
    const client = await here({ clientId: name, ...willOf(name) });
    await stay();
    client.socket.resetAndDestroy();
    await receive(watcher);
  },

  async function expiresWithQueue({ name, here, there }) {
    const client = await here({ clientId: name, ...persistent(5) });
    await subscribe(client, 'steady/+/1', 1);
    client.socket.destroy();
    await publish(await there(), `${name}/unheard`);
  },

  async function returnsAndStartsClean({ name, here, beside, there, stay }) {
    const client = await here({ clientId: name, ...persistent(86_400) });
    await subscribe(client, `${name}/orders`, 2);
    client.send({ cmd: 'disconnect' });
    await client.farewell();
    await publish(await there(), `${name}/orders`);
    await stay();
    await receive(await beside({ clientId: name, ...persistent(86_400) }));
    await beside({ clientId: name });
  },

  async function isTakenOver({ name, here, beside, stay }) {
    const client = await here({ clientId: name, ...willOf(name) });
    await subscribe(client, `${name}/orders`, 0);
    await stay();
    await beside({ clientId: name, ...willOf(name) });
    await client.farewell();
  },

  async function sharesWork({ name, here, there, stay }) {
    const members = [await here({ clientId: `${name}-1` }), await there({ clientId: `${name}-2`, ...persistent(5) })];
    for (const member of members) await subscribe(member, `$share/${name}/${name}/jobs`, 1);
    const publisher = await here();
    for (let job = 0; job < 4; job++) await publish(publisher, `${name}/jobs`);
    await stay();
    const jobs = (await Promise.all(members.map((member) => member.rest()))).flat();
    if (jobs.length === 0) await Promise.any(members.map(receive));
  },

  async function retainsAndDeletes({ name, here, there, stay }) {
    const client = await here({ clientId: name });
    for (const payload of ['first', PAYLOAD]) await publish(client, `${name}/state`, { payload, retain: true });
    const reader = await there();
    await subscribe(reader, `${name}/#`, 1);
    const { payload } = await receive(reader);
    if (String(payload) !== PAYLOAD) throw new Error(`${name} was given an old retained message`);
    await stay();
    await publish(client, `${name}/state`, { payload: '', retain: true });
    await receive(reader);
  },
];

/** Clients that come and go at all of the brokers. None leaves behind anything that it would want to find again. */
export class Churn {
  connections = 0;
  #begun = 0;
  readonly #underWay = new Set();
  #failure;

  constructor(
    private readonly brokers,
    private readonly hurried,
  ) {}

  admit(count) {
    if (this.#failure) throw this.#failure;
    for (const end = this.#begun + count; this.#begun < end; this.#begun++) {
      const visit = this.#visit(this.#begun)
        .catch((error) => {
          this.#failure ??= error;
        })
        .finally(() => this.#underWay.delete(visit));
      this.#underWay.add(visit);
    }
  }

  async finish() {
    await Promise.all(this.#underWay);
    if (this.#failure) throw this.#failure;
  }

  /** `beside` is another member of the same cluster, if there is one, and `there` is any other broker. */
  #visit(number) {
    const round = Math.floor(number / VISITS.length);
    const home = this.brokers[round % this.brokers.length];
    const others = this.brokers.filter((broker) => broker !== home);
    return withScope((scope) => {
      const at = (broker) => (fields) => this.#connect(scope, broker, fields);
      return VISITS[number % VISITS.length]({
        name: `visitor-${number}`,
        here: at(home),
        beside: at(others.find(({ cluster }) => cluster === home.cluster) ?? home),
        there: at(others[round % others.length]),
        stay: () => sleep(this.hurried ? 0 : STAY_MS),
      });
    });
  }

  async #connect(scope, { mqttPort }, fields = {}) {
    this.connections++;
    const client = await RawClient.open(scope, { host: '127.0.0.1', port: mqttPort }, fields);
    if (client.connack.reasonCode !== 0) throw new Error(`a connection was refused: ${client.connack.reasonCode}`);
    return client;
  }
}

async function subscribe(client, topic, qos) {
  client.send({ cmd: 'subscribe', messageId: 1, subscriptions: [{ topic, qos }] });
  const { granted } = await client.next('suback');
  if (granted[0] !== qos) throw new Error(`a subscription to ${topic} was refused`);
}

async function publish(client, topic, fields) {
  client.send({ cmd: 'publish', topic, qos: 1, messageId: 1, payload: PAYLOAD, ...fields });
  await client.next('puback');
}

async function receive(client) {
  const message = await client.next('publish');
  client.send({ cmd: 'puback', messageId: message.messageId });
  return message;
}
