import { z } from 'zod';
import { vector } from '../../ledger/entry.ts';
import { packedRetained } from '../../ledger/packed-entries.ts';

// What brokers say about QoS 1 and 2 streams, retained messages, round trips and probes.
// Each notice goes from one cluster to another (or the same).

const route = { from: z.string(), to: z.string(), origin: z.string() };

/**
 * The origin's unfinished streams to a cluster, oldest first: those of one track, and those that it follows. It no longer
 * has the numbers up to `floor`. The `others` are the tracks that this says nothing about.
 */
const announce = z.object({
  type: z.literal('announce'),
  ...route,
  streams: z.array(z.object({ stream: z.string(), floor: z.int(), last: z.int() })),
  track: z.int().optional(),
  others: z.array(z.int()).optional(),
});

/** The answer to an announcement: these brokers have stored a stream up to a cursor. */
const acknowledge = z.object({
  type: z.literal('acknowledge'),
  ...route,
  cursors: z.array(z.object({ stream: z.string(), cursor: z.int(), brokers: z.array(z.string()) })),
});

/** Asks for about so many bytes of what follows a cursor. */
const ask = z.object({ type: z.literal('ask'), ...route, stream: z.string(), after: z.int(), bytes: z.int() });

/** The origin stopped holding messages for a broker's subscriptions with up to this hold. It comes back `noted`. */
const lapse = z.object({
  type: z.literal('lapse'),
  ...route,
  broker: z.string(),
  holdS: z.number(),
  /** Only subscriptions to these have missed any. */
  filters: z.array(z.string()).optional(),
  noted: z.boolean(),
});

/** An operator elsewhere gives up an absent broker of the cluster, which alone has its record. */
const forget = z.object({ type: z.literal('forget'), ...route, broker: z.string() });

/** How far an origin has come in one of its streams to a cluster. */
export const position = z.object({
  origin: z.string(),
  cluster: z.string(),
  stream: z.string(),
  reliable: z.boolean(),
  last: z.int(),
});

/** Asks a cluster for its retained messages. The first filter goes on from `start`. `origin` is who asks. */
const pull = z.object({
  type: z.literal('pull'),
  ...route,
  ticket: z.string(),
  wants: z.array(z.object({ filter: z.string(), since: vector.optional() })),
  start: z.string(),
});

/** A page of them: so many filters are `done`, and the next goes on from `start`. */
const pulled = z.object({
  type: z.literal('pulled'),
  ...route,
  ticket: z.string(),
  attachment: packedRetained,
  done: z.int().min(0),
  start: z.string(),
  cut: vector,
  positions: z.array(position),
});

/** Measures a round trip for `origin`. The second of a pair says how long the first took. */
const echo = z.object({ type: z.literal('echo'), ...route, sentAtMs: z.number(), firstMs: z.number().optional() });
const echoed = echo.extend({ type: z.literal('echoed') });

const named = z.object({ identity: z.string(), name: z.string() });

/** A broker tells `origin` that its probe has come, from the cluster `sender` or else over the LAN. */
const probed = z.object({
  type: z.literal('probed'),
  ...route,
  ticket: z.string(),
  broker: named,
  sender: z.string().nullable(),
  subscribers: z.int(),
  /** The members that subscribe, and are to report too. */
  members: z.array(named),
  heldMembers: z.array(z.string()),
  /** Where it went next, for which destinations, and what to think if it never gets there. */
  onward: z.array(z.object({ cluster: z.string(), behind: z.array(z.string()), link: z.string() })),
});

export const notice = z.discriminatedUnion('type', [
  announce,
  acknowledge,
  ask,
  lapse,
  forget,
  pull,
  pulled,
  echo,
  echoed,
  probed,
]);

/** A notice on its way through relays. The path is who follows the receiver, up to the notice's own cluster. */
export const relayed = z.object({
  type: z.literal('relayed'),
  notice,
  path: z.array(z.string()),
  detoursLeft: z.int(),
});

/** The representative's cursors, for a member that has just been admitted. */
export const cursors = z.object({
  type: z.literal('cursors'),
  cursors: z.array(z.object({ stream: z.string(), origin: z.string(), cluster: z.string(), cursor: z.int() })),
});

export type Announce = z.infer<typeof announce>;
export type Acknowledge = z.infer<typeof acknowledge>;
export type Ask = z.infer<typeof ask>;
export type Echo = z.infer<typeof echo>;
export type Echoed = z.infer<typeof echoed>;
export type Lapse = z.infer<typeof lapse>;
export type Position = z.infer<typeof position>;
export type Probed = z.infer<typeof probed>;
export type Pull = z.infer<typeof pull>;
export type Pulled = z.infer<typeof pulled>;
export type Notice = z.infer<typeof notice>;
export type Relayed = z.infer<typeof relayed>;
export type Cursor = z.infer<typeof cursors>['cursors'][number];
