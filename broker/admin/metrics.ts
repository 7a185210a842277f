import { Counter, Gauge, Registry } from 'prom-client';
import { Text } from '../../wire/http-api.ts';
import type { LaneCounters } from '../data/lanes/lane.ts';
import type { LaneStatus, ThreadStatus } from '../data/lanes/status.ts';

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

type Metric = typeof Counter | typeof Gauge;

/** The answer of `/metrics`, in the text format of Prometheus. */
export async function metricsOf(lanes: LaneStatus[]): Promise<Text> {
  const registry = new Registry();

  function ofLanes(kind: Metric, name: string, help: string, read: (lane: LaneStatus) => number): void {
    const metric = new kind({ name: `skerry_lane_${name}`, help, labelNames: ['lane'], registers: [registry] });
    for (const lane of lanes) metric.inc({ lane: lane.name }, read(lane));
  }

  function ofThreads(kind: Metric, name: string, help: string, read: (thread: ThreadStatus) => number): void {
    const labelNames = ['lane', 'thread'];
    const metric = new kind({ name: `skerry_lane_thread_${name}`, help, labelNames, registers: [registry] });
    for (const { name: lane, threads } of lanes) {
      for (const [thread, status] of threads.entries()) metric.inc({ lane, thread }, read(status));
    }
  }

  ofLanes(Gauge, 'connections', 'Its clients that are connected.', ({ connections }) => connections);
  ofLanes(Gauge, 'queued_bytes', 'In the queues of its sessions, and in the log.', ({ queuedBytes }) => queuedBytes);
  ofLanes(Gauge, 'threads', 'Its threads, in any state.', ({ threads }) => threads.length);
  for (const [key, [name, help]] of Object.entries(LANE_COUNTERS)) {
    ofLanes(Counter, `${name}_total`, help, ({ counters }) => counters[key as keyof LaneCounters]);
  }
  ofThreads(Gauge, 'connections', 'The connections that it serves.', ({ connections }) => connections);
  ofThreads(Gauge, 'memory_bytes', 'Its resident memory.', ({ memoryBytes }) => memoryBytes);
  ofThreads(Counter, 'cpu_seconds_total', 'Its processor time.', ({ cpuMs }) => cpuMs / 1000);
  return new Text(registry.contentType, await registry.metrics());
}
