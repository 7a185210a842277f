import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { NetworkKey } from '../../wire/keys/key.ts';
import { formatEndpoint, LOOPBACK } from '../../wire/net/address.ts';
import { fetchStatus } from '../api.ts';
import type { DemoProcess, DemoProcesses } from './processes.ts';
import { retryUntil } from './retry.ts';

export interface Site {
  cluster: string;
  representative: DemoProcess;
  member: DemoProcess;
}

export interface DemoNetwork {
  manager: DemoProcess;
  sites: [Site, Site, Site];
}

/** Starts the network and waits until it has formed. A key, group and manager of its own keep it from any other. */
export async function startNetwork(processes: DemoProcesses, stopping: AbortSignal): Promise<DemoNetwork> {
  const keyFile = join(processes.directory, 'skerry.key');
  writeFileSync(keyFile, NetworkKey.generate(), { mode: 0o600 });
  const common = ['--key-file', keyFile, '--address', LOOPBACK, '--http-port', '0'];
  const manager = await processes.start('manager', ['manager', ...common, '--port', '0']);
  const group = `239.255.77.77:${await freeUdpPort()}`;

  async function startBroker(cluster: string, name: string): Promise<DemoProcess> {
    stopping.throwIfAborted();
    const network = ['--manager', formatEndpoint(manager.service), '--group', group];
    const own = ['--cluster', cluster, '--name', name, '--mqtt-port', '0', '--link-port', '0'];
    return processes.start(name, ['broker', ...common, ...network, ...own]);
  }

  async function untilSees(broker: DemoProcess, members: number, clusters: number): Promise<void> {
    await retryUntil(`${broker.name} to join the network`, stopping, async () => {
      const status = await fetchStatus(broker.http).catch(() => undefined);
      if (!status || !('members' in status)) return false;
      return status.id !== null && status.members.length >= members && status.clusters.length >= clusters;
    });
  }

  async function startSite(cluster: string): Promise<Site> {
    const representative = await startBroker(cluster, `${cluster}1`);
    await untilSees(representative, 1, 1);
    const member = await startBroker(cluster, `${cluster}2`);
    await untilSees(member, 2, 3);
    return { cluster, representative, member };
  }

  return { manager, sites: await Promise.all([startSite('a'), startSite('b'), startSite('c')]) };
}

async function freeUdpPort(): Promise<number> {
  const socket = createSocket('udp4').bind(0, LOOPBACK);
  await once(socket, 'listening');
  const { port } = socket.address();
  await once(socket.close(), 'close');
  return port;
}
