import { z } from 'zod';

// What bridges keep in the ledger, as JSON.

/** Who runs a bridge, and how that goes. Its host writes it. */
export const hostRecord = z.object({
  /** The identity and the name of a member. Null while nobody runs it. */
  host: z.string().nullable(),
  hostName: z.string(),
  url: z.string(),
  /** The version of MQTT, while it is connected. */
  protocol: z.string().nullable(),
  backlog: z.number(),
  problem: z.string().nullable(),
  lastError: z.string().nullable(),
  /** The filters that the remote session may have, and the network time since which it has had them all. */
  filters: z.array(z.string()),
  since: z.number(),
});

export type HostRecord = z.infer<typeof hostRecord>;

/** What a bridge carries, for the other clusters that bridge to the same destination. */
export const spanRecord = z.object({
  cluster: z.string(),
  host: z.string(),
  destination: z.string(),
  /** As the remote has granted them. Empty while it is not connected. */
  in: z.array(z.tuple([z.string(), z.number()])),
  since: z.number(),
  out: z.array(z.string()),
});

export type SpanRecord = z.infer<typeof spanRecord>;
