import { z } from 'zod';
import { canvassMessage } from './cluster/canvass.ts';
import { gossipMessage } from './gossip/messages.ts';
import { cursors, notice, relayed } from './streams/notices.ts';
import { surveyMessage } from './survey/messages.ts';
import { tableMessage } from './tables/messages.ts';
import { treeMessage } from './tree/messages.ts';

// A frame is a parcel, or one of these as JSON.

/** On the LAN channel, where all hear everything. What has an addressee is for that incarnation alone. */
export const memberMessage = z.discriminatedUnion('type', [
  z.object({ type: z.literal('tables'), to: z.string().optional(), message: tableMessage }),
  cursors.extend({ to: z.string() }),
  notice,
  gossipMessage,
  canvassMessage,
  surveyMessage,
]);

/** On a link between clusters. */
export const peerMessage = z.discriminatedUnion('type', [
  tableMessage,
  treeMessage,
  notice,
  relayed,
  gossipMessage,
  surveyMessage,
]);

/** How a table message with an addressee begins. */
const ADDRESSED = '{"type":"tables","to":"';

/** Every member hears each confirmation of every other, and can tell without parsing that it is for somebody else. */
export function isForAnother(frame: Buffer, incarnation: string): boolean {
  const head = frame.toString('latin1', 0, ADDRESSED.length + incarnation.length);
  return head.startsWith(ADDRESSED) && !head.endsWith(incarnation);
}

export type MemberMessage = z.infer<typeof memberMessage>;
