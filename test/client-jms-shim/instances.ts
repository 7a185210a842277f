import { connectAsync } from 'mqtt';
import { until } from '../support/wait.ts';
import { openSession, relayTo, unique } from './clients.ts';

export const echo = (message) => message.reply(message.text);

/** An instance on a connection of its own, with a record of its messages and of the notices that it gets. */
export async function logIn(t, broker, { service = unique(), onMessage, connect, ...options } = {}) {
  const opened = await openSession(t, broker, connect);
  const messages = [];
  const notices = [];
  const handle = (message) => {
    messages.push(message);
    return onMessage?.(message);
  };
  const onUndelivered = (error) => notices.push(error);
  const me = await opened.connection.login(service, handle, { onUndelivered, ...options });
  const received = (count) => until(() => messages.length >= count && messages, `${count} messages`);
  return { ...opened, me, service, messages, notices, received };
}

/** One that can be killed: to its broker, its sockets close without a word, and it does not come back until `revive`. */
export async function logInMortal(t, broker, options = {}) {
  const relay = await relayTo(t, broker);
  const instance = await logIn(t, relay, {
    ...options,
    connect: { failover: false, ...options.connect },
  });
  const kill = () => {
    relay.down = true;
    relay.cut();
  };
  const revive = () => {
    relay.down = false;
    return until(() => instance.statuses.includes('reconnected'), 'the new login');
  };
  return { ...instance, relay, kill, revive };
}

/** A plain MQTT 5 client that has logged in, with a record of its packets. */
export async function logInPlain(t, broker, service = unique(), clientId = unique()) {
  const client = await connectAsync(broker.url, { protocolVersion: 5, reconnectPeriod: 0, clientId });
  t.teardown(() => client.endAsync(true));
  client.stream.setNoDelay(true);
  const packets = [];
  client.on('message', (_topic, _payload, packet) => packets.push(packet));
  await client.subscribeAsync(`$service/${service}`, { qos: 1 });
  const next = () => until(() => packets.shift(), 'a packet');
  return { client, service, clientId, packets, next };
}

/** A promise that the test resolves. It is opened at teardown, so that no handler keeps a connection from closing. */
export function gate(t) {
  let open = () => {};
  const opened = new Promise((resolve) => {
    open = resolve;
  });
  t.teardown(() => open());
  return { opened, open };
}

/** Two instances, and both ends of a conversation between them. */
export async function converse(t, near, far = near, { caller, called, logInCalled = logIn, logInCaller = logIn } = {}) {
  const ends = [];
  const onConversation = (conversation) => {
    conversation.confirm();
    ends.push(conversation);
  };
  const [client, server] = await Promise.all([
    logInCaller(t, near, caller),
    logInCalled(t, far, { onConversation, ...called }),
  ]);
  const mine = await client.me.begin(server.service);
  return { client, server, mine, theirs: ends[0], ends };
}

export async function textsOf(conversation) {
  const texts = [];
  for await (const { text } of conversation) texts.push(text);
  return texts;
}
