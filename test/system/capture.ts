import { execFileSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { launch, temporaryDirectory } from '../support/processes.ts';
import { until } from '../support/wait.ts';

export const DISCARD_PORT = 9;

/** Runs tcpdump on an interface of a site's switch, the router or a host. */
export async function startCapture(t, place, device) {
  const file = join(temporaryDirectory(t), 'capture.pcap');
  const unbuffered = ['--immediate-mode', '--packet-buffered'];
  // Unbuffered, each packet takes a slot of the snapshot length, and the default ring holds only a few.
  const ring = ['--snapshot-length=65535', '--buffer-size=65536'];
  const tcpdump = launch(t, ['tcpdump', '-n', '-Z', 'root', ...unbuffered, ...ring, '-i', device, '-w', file], {
    host: place,
  });
  await tcpdump.waitFor(/listening on/);

  return {
    /**
     * Ends the capture with a datagram in clear from one host to another. Finding that in the file proves that the
     * capture is complete, and that clear text would show in it.
     */
    async stop(from, toAddress) {
      const marker = randomBytes(16).toString('hex');
      from.sendDatagram(toAddress, DISCARD_PORT, marker);
      await until(() => readFileSync(file).includes(marker), 'the closing marker in the capture');
      t.regex((await tcpdump.kill('SIGINT')).stderr, /^0 packets dropped by kernel$/m);
    },
    includes: (text) => readFileSync(file).includes(text),
    /** One line for each packet that matches a tcpdump filter. */
    packets: (filter) =>
      execFileSync('tcpdump', ['-n', '-q', '-r', file, filter], { encoding: 'utf8', stdio: 'pipe', maxBuffer: 2 ** 26 })
        .split('\n')
        .filter((line) => line !== ''),
  };
}
