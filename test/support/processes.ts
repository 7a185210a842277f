// Starts the real `skerry` command, and other programs, as processes that end with the test.
// Wherever a `host` is taken, it is one of test/system/lab.ts, and the process runs in its network namespace.
import { spawn } from 'node:child_process';
import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { get } from 'node:http';
import { connect } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';
import { NetworkKey } from '../../wire/keys/key.ts';
import { until } from './wait.ts';

export const PACKAGE_ROOT = fileURLToPath(new URL('../../../', import.meta.url));
const MAIN = join(PACKAGE_ROOT, 'dist/cli/main.js');
const EXIT_WITH_PARENT = new URL('./exit-with-parent.js', import.meta.url).href;
const TIMEOUT_MS = 20_000;
const SHOWN_CHARACTERS = 8000;
/** How the ready line names each of a broker's ports. */
const PORT_TITLES = {
  mqttPort: 'MQTT',
  mqttsPort: 'MQTT over TLS',
  wsPort: 'WebSocket',
  wssPort: 'WebSocket over TLS',
  httpPort: 'HTTP',
};

export function temporaryDirectory(t) {
  const directory = mkdtempSync(join(tmpdir(), 'skerry-test-'));
  t.teardown(() => rmSync(directory, { recursive: true, force: true, maxRetries: 3 }));
  return directory;
}

/** A running program. Its output is shown if the test fails. */
class Program {
  stdout = '';
  stderr = '';
  /** `{ code, signal }`, once it has ended and all of its output is in. */
  exit;
  #child;

  constructor(t, [command, ...args], { host, env, cwd, input, label }) {
    this.label = label ?? [command, ...args].join(' ');
    const inherited = Object.entries(process.env).filter(([name]) => !name.startsWith('SKERRY_'));
    const options = { cwd, env: { ...Object.fromEntries(inherited), ...env } };
    // `ip netns exec` becomes the program, as a host's `wrapper` must, so the pid is the program's own.
    this.#child = host
      ? spawn('ip', ['netns', 'exec', host.namespace, ...(host.wrapper ?? []), command, ...args], options)
      : spawn(command, args, options);
    this.pid = this.#child.pid;
    this.stdin = this.#child.stdin;
    for (const stream of ['stdout', 'stderr']) {
      this.#child[stream].setEncoding('utf8').on('data', (text) => {
        this[stream] += text;
      });
    }
    this.#child.on('close', (code, signal) => {
      this.exit = { code, signal };
    });
    // A program that refuses its arguments ends without reading its input.
    this.stdin.on('error', () => {});
    if (input !== undefined) this.stdin.end(input);
    t.teardown(async () => {
      await this.kill();
      if (!t.passed) t.log(`--- ${this.label}\n${this.output.slice(-SHOWN_CHARACTERS)}`);
    });
  }

  get output() {
    return this.stdout + this.stderr;
  }

  /** Waits for `pattern` in the output, and returns the match. */
  async waitFor(pattern, timeoutMs = TIMEOUT_MS) {
    await until(() => this.exit || pattern.test(this.output), `${pattern} from ${this.label}`, timeoutMs);
    const match = pattern.exec(this.output);
    if (!match) throw new Error(`${this.label} ended before it printed ${pattern}:\n${this.output}`);
    return match;
  }

  async ended(timeoutMs = TIMEOUT_MS) {
    await until(() => this.exit, `the end of ${this.label}`, timeoutMs);
    return { ...this.exit, stdout: this.stdout, stderr: this.stderr };
  }

  /** Sends a signal without waiting, such as SIGSTOP. */
  signal(name) {
    this.#child.kill(name);
  }

  /** Sends a signal and waits for the end. */
  kill(name = 'SIGKILL') {
    this.signal(name);
    return this.ended();
  }
}

/** Options: `host`, `env`, `cwd`, `input` (all of standard input) and `label`. */
export function launch(t, argv, options = {}) {
  return new Program(t, argv, options);
}

export function skerry(t, args, options = {}) {
  return launch(t, [process.execPath, MAIN, ...args.map(String)], { label: `skerry ${args.join(' ')}`, ...options });
}

/** Runs `skerry ARGS...` to its end, and returns `{ code, signal, stdout, stderr }`. */
export function run(t, args, options = {}) {
  return skerry(t, args, { input: '', ...options }).ended();
}

/** `{ mqttPort: 0, allowAnonymous: true }` becomes `--mqtt-port 0 --allow-anonymous`. A list repeats its flag. */
export function toFlags(settings) {
  return Object.entries(settings)
    .filter(([, value]) => value !== undefined)
    .flatMap(([name, value]) => {
      const flag = `--${name.replace(/[A-Z]/g, (capital) => `-${capital.toLowerCase()}`)}`;
      if (typeof value === 'boolean') return [value ? flag : flag.replace('--', '--no-')];
      return [value].flat().flatMap((one) => [flag, String(one)]);
    });
}

/**
 * Starts a broker or manager with just these settings, and waits until it is ready. To a Program it adds `name`,
 * `host`, `settings`, `httpPort`, `status()` and `restart()`; a broker has `cluster`, `mqttPort` and the ports
 * of its other listeners, a manager `address`.
 */
export async function startServer(t, kind, settings = {}, options = {}) {
  const { host } = options;
  if (settings.keyFile && !settings.address && !host) {
    throw new Error(`this ${kind} would take the machine's own interface: give it an address, or a host of a lab`);
  }
  const argv = [process.execPath, '--import', EXIT_WITH_PARENT, MAIN, kind, ...toFlags(settings)];
  const server = launch(t, argv, { label: settings.name ?? kind, ...options });
  if (kind === 'broker') {
    const ready = /ready: broker (\S+) of cluster (\S+), .*HTTP on \S+:\d+/;
    const [line, name, cluster] = await server.waitFor(ready, options.patienceMs);
    Object.assign(server, { name, cluster });
    for (const [setting, title] of Object.entries(PORT_TITLES)) {
      const port = new RegExp(`, ${title} on \\S+:(\\d+)`).exec(line)?.[1];
      server[setting] = port && Number(port);
    }
  } else {
    const [, address, httpPort] = await server.waitFor(/ready: manager on (\S+), HTTP on \S+:(\d+)/);
    Object.assign(server, { name: 'manager', address, httpPort: Number(httpPort) });
  }
  return Object.assign(server, {
    host,
    settings,
    status: () => fetchStatus(host, server.httpPort),
    /** After it has ended: starts a new process with the same settings and data. */
    restart: (patienceMs = undefined) => startServer(t, kind, settings, { ...options, patienceMs }),
  });
}

/** Connects to a port on the loopback of `host`, or of this machine. */
export async function dial(host, port) {
  if (host) return host.dial(port);
  const socket = connect(port, '127.0.0.1');
  await once(socket, 'connect');
  return socket;
}

async function fetchStatus(host, port) {
  const socket = await dial(host, port);
  const [response] = await once(get({ path: '/api/status', createConnection: () => socket }), 'response');
  return json(response);
}

/**
 * A network with a key of its own. On a host of a lab, its processes have the default settings. Elsewhere they share
 * loopback with other tests, so they take free ports and a multicast group of their own.
 */
export async function createNetwork(t) {
  const directory = temporaryDirectory(t);
  const keyFile = join(directory, 'skerry.key');
  writeFileSync(keyFile, NetworkKey.generate());
  const onLoopback = {
    broker: {
      address: '127.0.0.1',
      httpPort: 0,
      mqttPort: 0,
      linkPort: 0,
      group: `239.255.77.77:${await freeUdpPort()}`,
    },
    manager: { address: '127.0.0.1', httpPort: 0, port: 0 },
  };
  const settings = (kind, own = {}, host = undefined) => ({
    keyFile,
    data: mkdtempSync(join(directory, `${kind}-`)),
    ...(host ? {} : onLoopback[kind]),
    ...own,
  });
  return {
    directory,
    keyFile,
    settings,
    /** The name `a1` implies the cluster `a`. */
    broker: (name, { host, ...own } = {}) =>
      startServer(t, 'broker', settings('broker', { name, cluster: name.replace(/\d+$/, ''), ...own }, host), { host }),
    manager: ({ host, ...own } = {}) => startServer(t, 'manager', settings('manager', own, host), { host }),
  };
}

/** Waits until these brokers, and no others, form one tree of clusters with one representative each. */
export async function untilFormed(brokers, timeoutMs = TIMEOUT_MS) {
  const clusters = [...new Set(brokers.map((broker) => broker.cluster))];
  const same = (some, others) => String(some.toSorted()) === String(others.toSorted());
  let statuses = [];
  async function formed() {
    statuses = await Promise.all(brokers.map((broker) => broker.status()));
    const representatives = statuses.filter((status) => status.role === 'representative');
    const agrees = (status) => {
      const members = brokers.filter((broker) => broker.cluster === status.cluster).map((broker) => broker.name);
      const representative = representatives.find(({ cluster }) => cluster === status.cluster);
      return (
        status.representative === representative?.name &&
        same(status.members, members) &&
        same(status.clusters, clusters)
      );
    };
    return representatives.filter((status) => status.parent === null).length === 1 && statuses.every(agrees);
  }
  try {
    await until(formed, `${brokers.map((broker) => broker.name).join(', ')} to form a network`, timeoutMs);
  } catch (error) {
    error.message += statuses.map(({ tree, counters, ...rest }) => `\n${JSON.stringify(rest)}`).join('');
    throw error;
  }
}

async function freeUdpPort() {
  const socket = createSocket('udp4').bind(0, '127.0.0.1');
  await once(socket, 'listening');
  const { port } = socket.address();
  await once(socket.close(), 'close');
  return port;
}
