import { z } from 'zod';

// The datagrams that form a cluster. Each may be lost, doubled or late: all are repeated, and none harms twice.

const member = z.object({
  id: z.int(),
  identity: z.string(),
  incarnation: z.string(),
  name: z.string(),
  address: z.string(),
  lan: z.string(),
});

const roster = z.object({
  type: z.literal('roster'),
  /** Names one broker's time as representative. */
  tenure: z.string(),
  /** Rises with each change within a tenure. */
  view: z.int(),
  highestId: z.int(),
  manager: z.string().nullable(),
  /** By ID, so the representative is first. */
  members: z.array(member).min(1),
});

const beacon = z.object({
  type: z.literal('beacon'),
  tenure: z.string(),
  view: z.int(),
  id: z.int(),
  identity: z.string(),
  probe: z.boolean().optional(),
});

/** It names a tenure, so an old one that is played back admits nobody. */
const join = z.object({
  type: z.literal('join'),
  tenure: z.string(),
  applicant: member.omit({ id: true, incarnation: true }),
  highestId: z.int(),
  manager: z.string().nullable(),
});

const beat = z.object({ type: z.literal('beat'), tenure: z.string(), view: z.int(), probe: z.boolean().optional() });

export const clusterMessage = z.discriminatedUnion('type', [
  // To all, from a broker that is in no cluster.
  z.object({ type: z.literal('seek'), identity: z.string(), address: z.string(), startedAtMs: z.number() }),
  // The answer of a member: there is a cluster, so do not found one.
  z.object({ type: z.literal('wait') }),
  // The representative's heartbeat.
  beacon,
  join,
  roster,
  z.object({ type: z.literal('refusal'), tenure: z.string(), reason: z.string(), twin: z.boolean() }),
  // A member's heartbeat.
  beat,
  z.object({ type: z.literal('leave'), id: z.int() }),
]);

export type ClusterMessage = z.infer<typeof clusterMessage>;
export type Member = z.infer<typeof member>;
export type Roster = z.infer<typeof roster>;
export type Beacon = z.infer<typeof beacon>;
export type Join = z.infer<typeof join>;
export type Beat = z.infer<typeof beat>;

/** Sends to one broker, or else to all. */
export type Say = (message: ClusterMessage, lan?: string) => void;
