import { setTimeout as sleep } from 'node:timers/promises';
import { SetupError } from '../../wire/errors.ts';
import { isLoopback } from '../../wire/net/address.ts';
import type { Logger } from '../../wire/program/logger.ts';
import type { Broker } from '../broker.ts';
import type { BrokerSettings } from '../settings.ts';

const POLL_MS = 20;
/** How long the other brokers have to send their users. Polls are counted, so a stall of this one does not use it up. */
const PATIENCE_MS = 10_000;

/** Holds up a broker that listens beyond loopback until it has users, and throws if none are to be had. */
export async function requireUsers(settings: BrokerSettings, broker: Broker, logger: Logger): Promise<void> {
  const addresses = { '--mqtt-address': settings.mqttAddress, '--http-address': settings.httpAddress };
  const exposed = Object.entries(addresses).find(([, address]) => !isLoopback(address));
  const { access, router } = broker;
  if (!exposed || settings.allowAnonymous) return;

  const inCompany = (): boolean => {
    const { members, clusters } = broker.status();
    return members.length > 1 || clusters.length > 1;
  };
  const waitWhile = async (hopeful: () => boolean): Promise<void> => {
    for (let ms = 0; ms < PATIENCE_MS && !access.hasUsers && hopeful(); ms += POLL_MS) await sleep(POLL_MS);
  };
  await waitWhile(() => !router.ready);
  if (!access.hasUsers && inCompany()) logger.info('waiting for the other brokers to send their users');
  await waitWhile(inCompany);
  if (access.hasUsers) return;

  const none = inCompany() ? 'the network has no users' : 'this broker has no users and has found no other to ask';
  throw new SetupError(
    `${exposed.join(' ')} is beyond loopback, but ${none}: ` +
      `add one with "skerry user add NAME --data ${settings.data}", or pass --allow-anonymous to let anybody in`,
  );
}
