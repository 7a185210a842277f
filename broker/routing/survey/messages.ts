import { z } from 'zod';

const count = z.int().min(0);

/** What a broker says of itself. */
const figures = z.object({
  version: z.string(),
  wallMs: z.number(),
  clients: z.int(),
  /** Since it started. */
  totals: z.object({ published: count, delivered: count, refused: count, dropped: count }),
  publishedPerS: z.number(),
  deliveredPerS: z.number(),
  spareBytes: z.number(),
  problems: z.array(z.string()),
  links: z.array(z.object({ to: z.string(), roundTripMs: z.number(), bytesPerS: z.number(), queuedBytes: z.number() })),
  backlogs: z.array(z.object({ to: z.string(), bytes: z.int(), peakBytes: z.int(), growthBytesPerS: z.number() })),
});

/** The asker is an incarnation, and the time is by its clock. */
const round = { asker: z.string(), cluster: z.string(), askedAtMs: z.number(), hopsLeft: z.int() };

export const surveyMessage = z.discriminatedUnion('type', [
  z.object({ type: z.literal('survey'), ...round }),
  // A figure that makes no sense is not worth the link that it came on.
  z.object({ type: z.literal('surveyed'), ...round, broker: z.string(), figures: figures.nullable().catch(null) }),
]);

export type Figures = z.infer<typeof figures>;
export type SurveyMessage = z.infer<typeof surveyMessage>;
export type Question = Extract<SurveyMessage, { type: 'survey' }>;
export type Reply = Extract<SurveyMessage, { type: 'surveyed' }>;
