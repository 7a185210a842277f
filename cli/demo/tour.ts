import { relative } from 'node:path';
import { formatEndpoint } from '../../wire/net/address.ts';
import { Connection } from '../connection.ts';
import { formatTable } from '../output/table.ts';
import type { DemoNetwork } from './network.ts';
import type { DemoProcess } from './processes.ts';
import { retryUntil } from './retry.ts';

const FILTER = 'demo/#';
const TOPIC = 'demo/greeting';

export function showAddresses({ manager, sites }: DemoNetwork): void {
  const row = (cluster: string, role: string, { name, service, http, pid }: DemoProcess): string[] => [
    name,
    cluster,
    role,
    name === manager.name ? '-' : formatEndpoint(service),
    `http://${formatEndpoint(http)}/`,
    String(pid),
  ];
  const brokers = sites.flatMap(({ cluster, representative, member }) => [
    row(cluster, 'representative', representative),
    row(cluster, 'member', member),
  ]);
  const heading = ['NAME', 'CLUSTER', 'ROLE', 'MQTT', 'DASHBOARD', 'PID'];
  console.log(`\n${formatTable([heading, ...brokers, row('-', '-', manager)])}\n`);
}

/** Publishes at the first site, and shows the message arriving at the others. */
export async function showMessage({ sites: [origin, ...others] }: DemoNetwork, stopping: AbortSignal): Promise<void> {
  const connections: Connection[] = [];
  async function connect(broker: DemoProcess): Promise<Connection> {
    const connection = await Connection.open(broker.service);
    connections.push(connection);
    return connection;
  }

  try {
    const listening = new Set<string>();
    const arrivals: string[] = [];
    let sentMs = 0;
    for (const { cluster, member } of others) {
      const subscriber = await connect(member);
      subscriber.client.on('message', (topic, payload) => {
        listening.add(cluster);
        if (topic !== TOPIC) return;
        const tookMs = (performance.now() - sentMs).toFixed(1);
        arrivals.push(`${member.name} at site ${cluster} received "${payload}" after ${tookMs} ms`);
      });
      await subscriber.subscribe([FILTER], 1);
      console.log(`${member.name} at site ${cluster} subscribes to ${FILTER}`);
    }

    // Probes go first, so that the time shown is not that of opening the links.
    const publisher = await connect(origin.member);
    await retryUntil('the subscriptions to spread', stopping, async () => {
      await publisher.publish('demo/probe', '', 1);
      return listening.size === others.length;
    });

    const greeting = `hello from site ${origin.cluster}`;
    console.log(`${origin.member.name} at site ${origin.cluster} publishes "${greeting}" to ${TOPIC}`);
    sentMs = performance.now();
    await publisher.publish(TOPIC, greeting, 1);
    await retryUntil('the message to arrive', stopping, async () => arrivals.length >= others.length);
    console.log(arrivals.join('\n'));
  } finally {
    await Promise.all(connections.map((connection) => connection.close()));
  }
}

export function showCommands({ sites: [origin, , destination] }: DemoNetwork): void {
  const skerry = commandName();
  const { name, pid, http } = origin.representative;
  console.log(`
Open http://${formatEndpoint(origin.member.http)}/ in a browser, for a live drawing of the network.

Try these in other terminals, in this directory (any MQTT client works as well):

  ${skerry} sub -p ${destination.member.service.port} -v "${FILTER}"
  ${skerry} pub -p ${origin.member.service.port} demo/hello "across the sites"
  ${skerry} status -p ${origin.member.http.port}
  ${skerry} trace -p ${origin.member.http.port} demo/hello
  ${skerry} doctor -p ${origin.member.http.port}

Then kill ${name} (process ${pid}) or stop it, and publish again: ${origin.member.name} takes over as representative.

  ${skerry} stop -p ${http.port}

Ctrl-C ends the demo.`);
}

/** In a clone, `skerry` is not on the path, so the commands name the script that is running. */
function commandName(): string {
  const script = process.argv[1] as string;
  if (!script.endsWith('.js') && process.env.npm_command !== 'exec') return 'skerry';
  const path = relative('.', script);
  return `node ${path.includes(' ') ? `"${path}"` : path}`;
}
