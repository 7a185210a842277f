import { z } from 'zod';
import { name, text, wholeNumber } from '../../../wire/program/settings.ts';

/** It takes the clients that no other lane does. */
export const DEFAULT_LANE = 'default';
const MAX_LANES = 32;
const MAX_THREADS = 64;

const patterns = (example: string) =>
  z
    .array(
      text(`a name, in which * stands for any text, such as "${example}"`, (value) => value !== ''),
      { error: `a list, such as ["${example}"]` },
    )
    .default([]);

const laneSettings = z.strictObject({
  users: patterns('camera-*'),
  clientIds: patterns('plc-*'),
  port: wholeNumber(0, 65_535).optional(),
  tlsPort: wholeNumber(0, 65_535).optional(),
  threads: wholeNumber(1, MAX_THREADS).default(1),
  maxConnections: wholeNumber(0, 10_000_000).optional(),
  maxMessagesPerS: wholeNumber(1, 100_000_000).optional(),
  maxQueuedBytes: wholeNumber(1024, 2 ** 50).optional(),
});

type LaneSettings = z.output<typeof laneSettings>;

export interface LanePlan extends LaneSettings {
  name: string;
}

function faultOf(lane: string, { users, clientIds, port, tlsPort }: LaneSettings): string | undefined {
  const chooses = users.length > 0 || clientIds.length > 0 || port !== undefined || tlsPort !== undefined;
  const badName = name.safeParse(lane).error?.issues[0]?.message;
  if (badName) return `its name must be ${badName}`;
  // An object lists such keys first, and so the order of the lanes would be lost.
  if (/^\d+$/.test(lane)) return `its name must not be a number: call it lane-${lane}, say`;
  if (lane !== DEFAULT_LANE) return chooses ? undefined : 'it would have no clients: set users, client_ids or port';
  return chooses ? 'it takes whoever is in no other lane: remove its users, client_ids and ports' : undefined;
}

export const lanesSetting = z
  .record(z.string(), laneSettings, { error: 'tables that each begin with [lanes.NAME]' })
  .superRefine((lanes, context) => {
    const refuse = (message: string, ...path: string[]): void => context.addIssue({ code: 'custom', message, path });
    if (Object.keys(lanes).length > MAX_LANES) refuse(`there can be ${MAX_LANES} lanes at most`);
    const owners = new Map<number, string>();
    for (const [lane, settings] of Object.entries(lanes)) {
      const fault = faultOf(lane, settings);
      if (fault) refuse(fault, lane);
      for (const port of [settings.port, settings.tlsPort].flatMap((port) => port || [])) {
        if (owners.has(port)) refuse(`lane ${owners.get(port)} has port ${port} already: choose another`, lane);
        owners.set(port, lane);
      }
    }
  })
  .default({})
  .meta({ description: 'threads and limits for some clients' });

/** The default lane is the last. It is there whenever another is. */
export function planLanes(lanes: Record<string, LaneSettings>): LanePlan[] {
  const { [DEFAULT_LANE]: given, ...others } = lanes;
  const plans = Object.entries(others).map(([name, settings]) => ({ ...settings, name }));
  return given || plans.length > 0 ? [...plans, defaultPlan(given)] : [];
}

export function defaultPlan(settings = laneSettings.parse({})): LanePlan {
  return { ...settings, name: DEFAULT_LANE };
}

export function describePlan(plan: LanePlan): string {
  const figures = {
    port: plan.port,
    tls_port: plan.tlsPort,
    threads: plan.threads,
    max_connections: plan.maxConnections,
    max_messages_per_s: plan.maxMessagesPerS,
    max_queued_bytes: plan.maxQueuedBytes,
  };
  const given = Object.entries(figures).filter(([, figure]) => figure !== undefined);
  return `${plan.name} (${given.map((pair) => pair.join(' ')).join(', ')})`;
}
