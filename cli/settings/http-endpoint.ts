import { type Program, passFile, readPass } from '../../wire/http/operator.ts';
import { type Endpoint, isUnspecified, LOOPBACK } from '../../wire/net/address.ts';
import { readSettings } from './read.ts';
import { brokerSchema } from './schemas.ts';

interface HttpSettings {
  httpAddress: string;
  httpPort: number;
  data: string;
}

/** Where a program on this host takes HTTP. One that has taken a free port names it in its data directory. */
export function httpEndpointOf(program: Program, { httpAddress, httpPort, data }: HttpSettings): Endpoint {
  const port = httpPort || (readPass(passFile(data, program))?.port ?? 0);
  return { host: isUnspecified(httpAddress) ? LOOPBACK : httpAddress, port };
}

export function configuredBroker(config: string | undefined): Endpoint {
  return httpEndpointOf('broker', readSettings(brokerSchema, { config }, process.env));
}
