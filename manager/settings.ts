import { z } from 'zod';
import { address, dataDirectory, httpAddress, keyFile, port } from '../wire/settings.ts';

export const managerSettings = z.strictObject({
  port: port(7700, 'the port for representatives'),
  httpPort: port(7781, 'the port for the status API'),
  httpAddress,
  data: dataDirectory('manager'),
  keyFile,
  address,
});

export type ManagerSettings = z.output<typeof managerSettings>;
