import { join } from 'node:path';
import { launch, PACKAGE_ROOT } from './processes.ts';

export const EXAMPLES = join(PACKAGE_ROOT, 'examples');
/** Debian's Python packages are for this one, whatever else is on the path. */
export const PYTHON = '/usr/bin/python3';

/** What each example prints. test/examples.test.ts runs those for Node.js, and test/system/python.test.ts the rest. */
const OUTPUTS = {
  'first-steps.js': ['plant/line1/temperature is 21.5', 'plant/line2/temperature is 19.0'],
  'durable-subscriber.js': [
    'the pager is off',
    'the pager is on',
    'severity 5: smoke in hall 2',
    'severity 3: the pump has stopped',
  ],
  'transacted-worker.js': [
    'invoice for order 1: 20 EUR, at attempt 1',
    'order 2 is rolled back: the card terminal is busy',
    'invoice for order 2: 40 EUR, at attempt 2',
    'invoice for order 3: 60 EUR, at attempt 1',
  ],
  'request-reply.js': ['bolts: 1200', 'washers: 0', 'no service knows the prices'],
  'services.js': [
    'online: office-1, office-2',
    'harbour: 4 EUR',
    'ticket 1 is for Astrid',
    'ticket 2 is for Bo',
    'the offices have closed',
  ],
  'replicated-register.js': ['3 sites want one of 2 berths at once, and 2 get one', 'all agree on who they are'],
  'soap-pull-point.js': ['Astrid has arrived', 'Borealis has arrived'],
  'paho-selector.py': ['the north oven is at 231.5', 'the south oven is at 204.0'],
};

export const examplesIn = (extension) => Object.keys(OUTPUTS).filter((file) => file.endsWith(extension));

export async function assertExampleRuns(t, interpreter, file, broker) {
  const { host, port } = file.startsWith('soap-') ? broker.http : broker.mqtt;
  const ending = await launch(t, [interpreter, join(EXAMPLES, file), `${host}:${port}`]).ended();
  t.like(ending, { code: 0, stdout: `${OUTPUTS[file].join('\n')}\n`, stderr: '' });
}
