import type { Lane, LaneCounters } from './lane.ts';
import type { Thread } from './thread.ts';

export interface ThreadStatus {
  pid: number | null;
  state: 'starting' | 'running' | 'draining';
  connections: number;
  cpuMs: number;
  memoryBytes: number;
}

export interface LaneStatus {
  name: string;
  /** Where it has listeners of its own. */
  urls: string[];
  connections: number;
  /** In the queues of its sessions, and of its messages in the log. */
  queuedBytes: number;
  threads: ThreadStatus[];
  counters: LaneCounters;
}

export function statusOfLane(lane: Lane, urls: string[], threads: Thread[], queuedBytes: number): LaneStatus {
  const { name, connections, counters } = lane;
  const own = threads.filter((thread) => thread.lane === lane);
  return { name, urls, connections, queuedBytes, threads: own.map(statusOfThread), counters: { ...counters } };
}

function statusOfThread({ worker, beat, retiredAtMs, lines }: Thread): ThreadStatus {
  return {
    pid: worker.pid ?? null,
    state: retiredAtMs !== undefined ? 'draining' : beat ? 'running' : 'starting',
    connections: lines.size,
    cpuMs: beat?.cpuMs ?? 0,
    memoryBytes: beat?.memoryBytes ?? 0,
  };
}
