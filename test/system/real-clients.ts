import { join } from 'node:path';
import { makeCertificates } from '../support/certificates.ts';
import { createNetwork, launch, run, untilFormed } from '../support/processes.ts';
import { until } from '../support/wait.ts';
import { createLab } from './lab.ts';

/**
 * The clusters a and b, with every kind of listener, on a host that has loopback and nothing else. Clients run there
 * too, so that none of them can reach anything but these brokers.
 */
export async function startTwoClusters(t, settings = {}) {
  const host = createLab(t).site('a').host({ connected: false });
  const network = await createNetwork(t);
  const certificates = makeCertificates(join(network.directory, 'certificates'));
  const shared = { host, address: '127.0.0.1', httpPort: 0 };
  const manager = await network.manager(shared);
  const ports = { mqttPort: 0, mqttsPort: 0, wsPort: 0, wssPort: 0, linkPort: 0 };
  const tls = { tlsCert: certificates.cert, tlsKey: certificates.key };
  const own = typeof settings === 'function' ? settings(certificates) : settings;
  const start = (name) => network.broker(name, { ...shared, ...ports, ...tls, manager: manager.address, ...own });
  const [a1, b1] = await Promise.all(['a1', 'b1'].map(start));
  const b2 = await start('b2');
  await untilFormed([a1, b1, b2]);

  /** Runs `skerry` on the host, and requires that it succeeds. */
  async function skerry(...args) {
    const result = await run(t, args, { host });
    t.is(result.code, 0, result.stderr);
    return result.stdout;
  }

  /** Adds a user at a1, and waits until b2 knows of it. Without a password, it logs in by certificate. */
  async function addUser(name, password) {
    await skerry('user', 'add', name, '-p', a1.httpPort, ...(password ? ['--password', password] : ['--no-password']));
    await until(async () => (await skerry('user', 'list', '-p', b2.httpPort)).includes(name), `${name} to reach b2`);
  }

  return { host, a1, b1, b2, certificates, skerry, addUser };
}

/** Starts mosquitto_pub, mosquitto_sub or mosquitto_rr. */
export function mosquitto(t, tool, { host, mqttPort }, ...args) {
  const port = args.includes('-p') ? [] : ['-p', mqttPort];
  const argv = ['stdbuf', '--output=L', `mosquitto_${tool}`, '-h', '127.0.0.1', ...port, ...args];
  return launch(t, argv.map(String), { host });
}

export async function mosquittoPub(t, broker, ...args) {
  t.like(await mosquitto(t, 'pub', broker, ...args).ended(), { code: 0, stderr: '' });
}

/** Resolves at the SUBACK. `take(count)` waits for so many messages, and gives all so far in the given format. */
export async function mosquittoSub(t, broker, format, ...args) {
  const subscriber = mosquitto(t, 'sub', broker, '--debug', '-F', `> ${format}`, ...args);
  await subscriber.waitFor(/^Subscribed /m);
  const messages = () => [...subscriber.stdout.matchAll(/^> (.*)\n/gm)].map(([, message]) => message);
  async function take(count) {
    await until(() => messages().length >= count, `${count} messages at ${broker.name}`);
    return messages();
  }
  return Object.assign(subscriber, { messages, take });
}
