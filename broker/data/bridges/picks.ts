import type { Routing } from '../../boundary.ts';
import { type BridgeAddress, isBridgeShare, readShare } from '../../bridge-share.ts';
import type { Context } from '../../context.ts';
import { type Message, NO_PICKS, type Pick } from '../../message.ts';
import type { Plan } from './remote.ts';
import type { Spans } from './spans.ts';
import { digestOf, MAX_TRAIL, trailOf } from './trail.ts';

export function addressOf(cluster: string, name: string, plan: Plan | undefined): BridgeAddress {
  if (!plan) return { cluster, name, remote: '', destination: '' };
  const { remoteName, localPrefix, remotePrefix } = plan;
  const destination = digestOf(JSON.stringify([remoteName, localPrefix, remotePrefix]));
  return { cluster, name, remote: digestOf(remoteName), destination };
}

/**
 * Leaves a message one pick for each bridge that it should cross. That is none to where it came from, and of the
 * clusters that bridge to one destination only the first by name that is in reach.
 */
export function narrowPicks({ counters }: Context, routing: Routing, spans: Spans, message: Message): void {
  if (!message.picks.some(({ share }) => isBridgeShare(share))) return;
  const trail = trailOf(message);
  const lost = trail.length >= MAX_TRAIL;
  const stays = lost || routing.isLocal(message.topic);
  const kept: Pick[] = [];
  const offers: (BridgeAddress & { pick: Pick; away: number })[] = [];
  for (const pick of message.picks) {
    const address = readShare(pick.share);
    if (!address) kept.push(pick);
    else if (!stays && !trail.includes(address.remote)) {
      const away = !routing.site.isPresent(pick.cluster, pick.broker);
      // Of those out of reach, an earlier host has as good a seat as the last.
      const broker = (away && spans.hostOf(address)) || pick.broker;
      offers.push({ ...address, pick: { ...pick, broker }, away: Number(away) });
    }
  }
  offers.sort((a, b) => a.away - b.away || Number(a.cluster > b.cluster) - Number(a.cluster < b.cluster));
  for (const [index, { cluster, name, destination, pick }] of offers.entries()) {
    const served = offers
      .slice(0, index)
      .some((other) => (other.cluster === cluster ? other.name === name : other.destination === destination));
    if (!served) kept.push(pick);
  }
  if (lost) counters.looped++;
  message.picks = kept.length > 0 ? kept : NO_PICKS;
}
