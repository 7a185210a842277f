import { z } from 'zod';

// The datagrams that form a cluster. Each may be lost, doubled or late: all are repeated, and none harms twice.

/** The identity of the only broker that is to heed it, for an address that may have passed to a stranger. */
const whom = z.string().optional();

const member = z.object({
  id: z.int(),
  identity: z.string(),
  incarnation: z.string(),
  name: z.string(),
  address: z.string(),
  lan: z.string(),
  /** It was started with --peer. */
  hasPeers: z.boolean().optional(),
});

const roster = z.object({
  type: z.literal('roster'),
  /** Names one broker's time as representative. */
  tenure: z.string(),
  /** Rises with each change within a tenure. */
  view: z.int(),
  highestSerial: z.int(),
  manager: z.string().nullable(),
  /** The representative, then the others by ID. */
  members: z.array(member).min(1),
});

const beacon = z.object({
  type: z.literal('beacon'),
  tenure: z.string(),
  view: z.int(),
  id: z.int(),
  identity: z.string(),
  /** From a lone founder, which yields to any representative that is none. */
  newcomer: z.boolean().optional(),
  probe: z.boolean().optional(),
  whom,
});

/** It names a tenure, so an old one that is played back admits nobody. */
const join = z.object({
  type: z.literal('join'),
  tenure: z.string(),
  applicant: member.omit({ id: true, incarnation: true }),
  reserve: z.boolean().optional(),
  highestSerial: z.int(),
  manager: z.string().nullable(),
});

const beat = z.object({
  type: z.literal('beat'),
  tenure: z.string(),
  view: z.int(),
  probe: z.boolean().optional(),
  whom,
});

const seek = z.object({
  type: z.literal('seek'),
  identity: z.string(),
  address: z.string(),
  startedAtMs: z.number(),
  reserve: z.boolean().optional(),
  /** Where another seeker is, who should found the cluster rather than the sender. */
  founder: z.string().optional(),
  whom,
});

/** It says where a representative is, to a broker that may have another or none. */
const call = z.object({
  type: z.literal('call'),
  representative: z.string(),
  whom,
  /** What the caller's --peer has for the one that it calls. */
  peer: z.string().optional(),
  /** A member passes it to its own representative, and there it ends. */
  passed: z.boolean().optional(),
});

export const clusterMessage = z.discriminatedUnion('type', [
  // To all, from a broker that is in no cluster.
  seek,
  // The answer of a member: there is a cluster, so do not found one.
  z.object({ type: z.literal('wait'), representative: z.string() }),
  call,
  // To a call that names a `peer`: that is this broker.
  z.object({ type: z.literal('answer'), peer: z.string() }),
  // The representative's heartbeat.
  beacon,
  // The same, to a member that multicast does not reach.
  z.object({ type: z.literal('here'), view: z.int() }),
  join,
  roster,
  z.object({ type: z.literal('refusal'), tenure: z.string(), reason: z.string(), twin: z.boolean() }),
  // A member's heartbeat.
  beat,
  z.object({ type: z.literal('leave'), id: z.int() }),
  // A member with a lower ID than its representative is ready to take over, and is told to.
  z.object({ type: z.literal('claim'), tenure: z.string() }),
  z.object({ type: z.literal('resign'), tenure: z.string() }),
]);

export type ClusterMessage = z.infer<typeof clusterMessage>;
export type Member = z.infer<typeof member>;
export type Roster = z.infer<typeof roster>;
export type Beacon = z.infer<typeof beacon>;
export type Join = z.infer<typeof join>;
export type Seek = z.infer<typeof seek>;
export type Call = z.infer<typeof call>;
export type Beat = z.infer<typeof beat>;

/** Sends to one broker, or else to all. */
export type Say = (message: ClusterMessage, lan?: string) => void;
