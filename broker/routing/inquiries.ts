import type { Outcome, Query } from '../../wire/manager-protocol.ts';
import type { Context } from '../context.ts';
import type { LocalTopics } from './local-topics.ts';
import type { Router } from './router.ts';
import type { Figures } from './survey/messages.ts';
import { Survey } from './survey/survey.ts';
import { Prospects } from './trace/prospects.ts';
import { Tracer } from './trace/tracer.ts';
import type { Peers } from './tree/peers.ts';

/** What this broker tells an operator who looks from elsewhere. */
export interface Witness {
  figures(): Figures;
  /** How many of this broker's sessions subscribe to a topic. */
  sessions(topic: string): number;
  answer(query: Query, answered: (outcome: Outcome) => void): void;
}

/** The parts of routing that only operators set in motion. */
export interface Inquiries {
  witness: Witness;
  survey: Survey;
  prospects: Prospects;
  tracer: Tracer;
}

export function inquiriesOf(context: Context, router: Router, local: LocalTopics, witness: Witness): Inquiries {
  const { books, channel, groups, streams } = router;
  const peers = (): Peers | undefined => router.representative?.peers;
  const prospects = new Prospects(context, books, groups, local, witness.sessions);
  return {
    witness,
    survey: new Survey(context, books.directory, channel, peers, witness.figures),
    prospects,
    tracer: new Tracer(context, books.directory, prospects, streams.carrier, peers),
  };
}
