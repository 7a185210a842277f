import mqtt from 'mqtt-packet';
import { BRIDGE_PROPERTY, BROKER_PROPERTY } from '../../../broker/data/bridges/remote.ts';
import { bridgeSettings } from '../../../broker/data/bridges/settings.ts';
import { LOCAL_PATH, streamPair } from '../../simulator/streams.ts';

/** What the `mqtt` package is to a bridge, on simulated time. */
class SimulatedRemote {
  bytesRead = 0;
  congested = false;
  #answers = new Map();
  #lastId = 0;
  #over = false;

  constructor(
    private readonly stream,
    { dialect, clientId },
    private readonly listener,
  ) {
    this.version = dialect === 'v5' ? 5 : 4;
    const parser = mqtt.parser({ protocolVersion: this.version });
    parser.on('packet', (packet) => this.#over || this.#receive(packet));
    stream.on('data', (bytes) => {
      this.bytesRead += bytes.length;
      parser.parse(bytes);
    });
    stream.on('close', () => this.#end({ reason: 'the remote closed the connection' }));
    const properties = { sessionExpiryInterval: 86_400, userProperties: { [BRIDGE_PROPERTY]: 'true' } };
    const bridgeMode = dialect === 'private';
    this.#send({ cmd: 'connect', protocolVersion: this.version, clientId, clean: false, bridgeMode, properties });
  }

  subscribe(topic, qos, answered) {
    const subscriptions = [{ topic, qos, nl: true, rap: true }];
    this.#ask({ cmd: 'subscribe', subscriptions }, ({ granted }) => answered(granted[0]));
  }

  unsubscribe(filter, answered) {
    this.#ask({ cmd: 'unsubscribe', unsubscriptions: [filter] }, answered);
  }

  publish(packet, answered) {
    if (packet.qos === 0) this.#send(packet);
    else this.#ask(packet, ({ reasonCode = 0 }) => answered(reasonCode));
  }

  acknowledge(messageId) {
    this.#send({ cmd: 'puback', messageId });
  }

  ping() {
    this.#send({ cmd: 'pingreq' });
  }

  close() {
    this.#over = true;
    this.stream.end();
  }

  abort() {
    this.#over = true;
    this.stream.destroy();
  }

  #ask(packet, answered) {
    const messageId = (this.#lastId++ % 65_535) + 1;
    this.#answers.set(messageId, answered);
    this.#send({ ...packet, messageId });
  }

  #send(packet) {
    if (!this.#over) this.stream.write(mqtt.generate(packet, { protocolVersion: this.version }));
  }

  #receive(packet) {
    const { cmd, properties = {}, reasonCode, returnCode } = packet;
    const code = reasonCode ?? returnCode;
    if (cmd === 'publish') this.listener.message(packet);
    else if (cmd === 'pingresp') this.listener.ponged();
    else if (cmd === 'disconnect' || (cmd === 'connack' && code > 0)) this.#end({ reason: `code ${code}`, code });
    else if (cmd !== 'connack') this.#answers.get(packet.messageId)(packet);
    else
      this.listener.greeted({ resumed: packet.sessionPresent, broker: properties.userProperties?.[BROKER_PROPERTY] });
  }

  #end(ending) {
    if (this.#over) return;
    this.abort();
    this.listener.ended(ending);
  }
}

/** Adds a bridge to a host's settings, for its next start. The remote is a ForeignBroker or another host. */
export function configure(world, host, remote, settings = {}) {
  const bridge = bridgeSettings.parse({ name: 'cloud', url: 'mqtt://cloud', in: ['#'], out: ['#'], ...settings });
  function open() {
    if (!remote.accept) return remote.connect(host.process);
    const ends = [host.process, world.process].map((process) => ({ process, path: LOCAL_PATH }));
    const [near, far] = streamPair(world.timeline, ...ends);
    remote.accept(far);
    return near;
  }
  function dial(hello, listener) {
    const stream = open();
    host.own(stream);
    host.process.defer(() => listener.reached());
    return new SimulatedRemote(stream, hello, listener);
  }
  host.bridges = [
    ...host.bridges.filter(({ name }) => name !== bridge.name),
    { remoteName: bridge.url, ...bridge, dial },
  ];
  return host;
}

/** Starts a host with one bridge, and waits until that is connected, here or at another member. */
export function startBridged(world, name, remote, settings = {}, options = {}) {
  const host = configure(world, world.host(name, name.replace(/\d+$/, ''), options), remote, settings).start();
  untilConnected(world, host);
  return host;
}

export function untilConnected(world, host) {
  const connected = () => host.broker.router.ready && host.status().bridges.every((bridge) => bridge.connected);
  return world.until(connected, () => JSON.stringify(host.status().bridges), 60_000, 50);
}

export function restart(world, host) {
  host.kill();
  world.run(10);
  host.start();
  world.until(() => host.broker.router.ready, 'the restart');
}

export const numbers = (count, first = 0) => Array.from({ length: count }, (_, index) => String(first + index));

export function publishAll(world, host, topic, payloads, options = {}) {
  const client = world.client(host);
  for (const payload of payloads) client.publish(topic, payload, 1, options);
  world.until(() => client.unacknowledged === 0, 'the acknowledgements');
  client.leave();
  world.run(1);
}
