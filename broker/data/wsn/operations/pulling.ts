import { type Notification, writeEndpoint } from '../../../../topics/documents/index.ts';
import { MAX_IN_FLIGHT } from '../../../../topics/extensions.ts';
import { diskTrouble } from '../disk.ts';
import { messageOf, withSubscription } from '../messages.ts';
import type { Parts } from '../parts.ts';
import type { PullPoint } from '../resources/pull-point.ts';
import type { Visit } from '../visit.ts';
import { type Call, noRoom } from './call.ts';

const USUAL_MESSAGES = 256;

export function createPullPoint(call: Call): Promise<void> {
  const { context, resources } = call.parts;
  const pullPoint = resources.create('pullpoints', { ...call.owner, pulledAtS: context.uptime.nowS });
  return call.handOver(pullPoint, writeEndpoint('wsnt:PullPoint', pullPoint.reference));
}

export function getMessages(call: Call, pullPoint: PullPoint, maximum = USUAL_MESSAGES): Promise<void> {
  return pullPoint.pull(Math.min(maximum, MAX_IN_FLIGHT), (messages) => call.reply(messages));
}

/** The messages are for this pull point alone, and are not published. */
export async function notifyPullPoint(
  { context }: Parts,
  visit: Visit,
  pullPoint: PullPoint,
  notifications: Notification[],
): Promise<void> {
  if (
    !pullPoint.put(notifications.map((each) => withSubscription(messageOf(each), each.subscription, each.sequence)))
  ) {
    context.counters.refused += notifications.length;
    throw noRoom(diskTrouble(context.store) ?? 'the pull point is full');
  }
  await context.store.synced();
  await visit.send(202);
}
