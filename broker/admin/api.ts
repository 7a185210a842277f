import { serveApi } from '../../wire/http-api.ts';
import type { Listening } from '../../wire/listen.ts';
import type { Broker } from '../broker.ts';
import type { BrokerSettings } from '../settings.ts';
import type { BrokerStatus } from './status.ts';

/** The broker's HTTP port. It is taken before there is a broker, so both functions give nothing at first. */
export function serveBrokerApi(
  settings: BrokerSettings,
  broker: () => Broker | undefined,
  status: () => BrokerStatus | undefined,
): Promise<Listening> {
  return serveApi({ host: settings.httpAddress, port: settings.httpPort }, 'broker', {
    status,
    commands: new Map([['/api/forget', (query) => ({ forgotten: broker()?.router.forget(query.get('name') ?? '') })]]),
  });
}
