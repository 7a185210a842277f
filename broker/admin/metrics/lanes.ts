import type { Exposition, Series } from '../../../wire/http/exposition.ts';
import type { LaneCounters } from '../../data/lanes/lane.ts';
import type { LaneStatus, ThreadStatus } from '../../data/lanes/status.ts';

const LANE_COUNTERS: Record<keyof LaneCounters, [name: string, help: string]> = {
  published: ['published_messages', 'Messages that its clients have published.'],
  refused: ['refused_messages', 'Publishes of its clients that were refused at a limit.'],
  delivered: ['delivered_messages', 'Messages sent to its clients.'],
  dropped: ['dropped_messages', 'Messages for its clients that were dropped at a limit.'],
  bytesReceived: ['received_bytes', 'Bytes from its clients.'],
  bytesSent: ['sent_bytes', 'Bytes to its clients.'],
  turnedAway: ['refused_connections', 'Connections past its limit.'],
  restarts: ['restarts', 'Threads that crashed or hung.'],
};

export function addLanes(page: Exposition, lanes: LaneStatus[]): void {
  function ofLanes(name: string, help: string, read: (lane: LaneStatus) => number): void {
    const series = lanes.map((lane): Series => [{ lane: lane.name }, read(lane)]);
    page.add(`skerry_lane_${name}`, help, series);
  }

  function ofThreads(name: string, help: string, read: (thread: ThreadStatus) => number): void {
    const series = lanes.flatMap(({ name: lane, threads }) =>
      threads.map((status, thread): Series => [{ lane, thread }, read(status)]),
    );
    page.add(`skerry_lane_thread_${name}`, help, series);
  }

  ofLanes('connections', 'Its clients that are connected.', ({ connections }) => connections);
  ofLanes('queued_bytes', 'In the queues of its sessions, and in the log.', ({ queuedBytes }) => queuedBytes);
  ofLanes('threads', 'Its threads, in any state.', ({ threads }) => threads.length);
  for (const [key, [name, help]] of Object.entries(LANE_COUNTERS)) {
    ofLanes(`${name}_total`, help, ({ counters }) => counters[key as keyof LaneCounters]);
  }
  ofThreads('connections', 'The connections that it serves.', ({ connections }) => connections);
  ofThreads('memory_bytes', 'Its resident memory.', ({ memoryBytes }) => memoryBytes);
  ofThreads('cpu_seconds_total', 'Its processor time.', ({ cpuMs }) => cpuMs / 1000);
}
