// The program that processes.ts starts for each of a lane's threads.
import { Socket } from 'node:net';
import { systemClock } from '../../../../wire/clock.ts';
import { ignore } from '../../../../wire/ignore.ts';
import { leaveHeapHeadroom } from '../../../../wire/program/heap.ts';
import { LINK_DESCRIPTOR } from '../records.ts';
import { Switchboard } from './switchboard.ts';

// A terminal or a service manager signals the whole group. The broker then ends this process, after its last packets.
for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP', 'SIGBREAK']) process.on(signal, ignore);
leaveHeapHeadroom();

const link = new Socket({ fd: LINK_DESCRIPTOR }).on('error', ignore).on('close', () => process.exit());
const switchboard = new Switchboard(systemClock, link, () => {
  const { user, system } = process.cpuUsage();
  return { cpuMs: Math.round((user + system) / 1000), memoryBytes: residentBytes() };
});

process.on('message', (line: number, socket: Socket | undefined) => {
  switchboard.arrived(line, socket?.on('error', ignore).setNoDelay(true) ?? new Socket().destroy());
});

/** Measuring it opens a file, which a process that has all the sockets it may have cannot do. */
function residentBytes(): number {
  try {
    return process.memoryUsage.rss();
  } catch {
    return 1024 * process.resourceUsage().maxRSS;
  }
}
