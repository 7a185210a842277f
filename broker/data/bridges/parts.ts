import type { BridgeAddress } from '../../bridge-share.ts';
import type { Context } from '../../context.ts';
import type { Data } from '../data.ts';
import type { Crossings } from './crossings.ts';
import type { Echoes } from './echoes.ts';
import type { Line } from './line.ts';
import type { Mapping } from './mapping.ts';
import type { Plan } from './remote.ts';
import type { Spans } from './spans.ts';

/** What the two directions of a running bridge share. */
export interface Parts {
  context: Context;
  data: Data;
  plan: Plan;
  address: BridgeAddress;
  mapping: Mapping;
  crossings: Crossings;
  echoes: Echoes;
  spans: Spans;
  /** Counts and logs a message that will never cross. */
  giveUp(topic: string, cause: string): void;
}

/** What the settings and the remote leave of one connection. */
export interface Terms {
  line: Line;
  window: number;
  qos: 0 | 1;
  retains: boolean;
}
