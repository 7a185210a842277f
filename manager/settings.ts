import { z } from 'zod';
import { dataDirectory, httpAddress, keyFile, listenerAddress, port } from '../wire/program/settings.ts';

export const managerSettings = z.strictObject({
  port: port(7700, 'the port for representatives'),
  httpPort: port(7781, 'the port for the dashboard, the API and metrics'),
  httpAddress,
  data: dataDirectory('manager'),
  keyFile,
  address: listenerAddress.optional().meta({
    value: 'IP',
    description: 'the interface for representatives, or :: for all, IPv4 and IPv6 (found by itself, given a key)',
  }),
});

export type ManagerSettings = z.output<typeof managerSettings>;
