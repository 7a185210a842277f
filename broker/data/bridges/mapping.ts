import { covers } from '../../../topics/expression/covering.ts';
import { hidesFrom, isTooDeep, isTopic, matches } from '../../../topics/filters.ts';
import type { BridgeSettings } from './settings.ts';

/** A topic that begins with the same prefix so often is going round. */
const MAX_REPEATS = 4;
const MAX_TOPIC_BYTES = 65_535;

/** Between the topics here and at the remote. Filters apply to what follows the prefix of either side. */
export class Mapping {
  /** As they are subscribed to, at the remote and here. */
  readonly inFilters: string[];
  readonly outFilters: string[];

  constructor(private readonly bridge: Pick<BridgeSettings, 'in' | 'out' | 'localPrefix' | 'remotePrefix'>) {
    this.inFilters = widest(bridge.in).map((filter) => bridge.remotePrefix + filter);
    this.outFilters = widest(bridge.out).map((filter) => bridge.localPrefix + filter);
  }

  /** The topic here, if a remote one comes in. */
  inward(topic: string): string | undefined {
    const { localPrefix, remotePrefix } = this.bridge;
    const rest = after(remotePrefix, topic);
    return rest && this.bridge.in.some((filter) => matches(filter, rest)) ? localPrefix + rest : undefined;
  }

  /** The topic at the remote. What was queued under a filter that has gone since still goes, unless it starts with $. */
  outward(topic: string): string | undefined {
    const { localPrefix, remotePrefix, out } = this.bridge;
    const rest = after(localPrefix, topic);
    return rest && (!rest.startsWith('$') || out.some((filter) => matches(filter, rest)))
      ? remotePrefix + rest
      : undefined;
  }

  /** Whether a remote that does not know better would send a message to this topic back. */
  returns(topic: string): boolean {
    return this.inFilters.some((filter) => matches(filter, topic));
  }

  /** For a topic of either side. This ends a loop through other products, which drop a message's trail. */
  isOvergrown(topic: string): boolean {
    const { localPrefix, remotePrefix } = this.bridge;
    const repeats = (prefix: string): boolean =>
      prefix.length > 1 && `/${topic}`.replaceAll('/', '//').split(doubled(prefix)).length > MAX_REPEATS;
    return localPrefix !== remotePrefix && (repeats(localPrefix) || repeats(remotePrefix));
  }
}

export function isPublishable(topic: string): boolean {
  return isTopic(topic) && !isTooDeep(topic) && Buffer.byteLength(topic) <= MAX_TOPIC_BYTES;
}

/** With a slash of its own on each side of every level, so that only whole levels match. */
function doubled(prefix: string): string {
  return `/${prefix.slice(0, -1).replaceAll('/', '//')}/`;
}

function after(prefix: string, topic: string): string | undefined {
  return topic.startsWith(prefix) ? topic.slice(prefix.length) : undefined;
}

/** Some brokers send a copy for each filter that matches. */
function widest(filters: string[]): string[] {
  const distinct = [...new Set(filters)];
  return distinct.filter(
    (filter) => !distinct.some((other) => other !== filter && !hidesFrom(other, filter) && covers(other, filter)),
  );
}
