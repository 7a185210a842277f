const MAX_LEVELS = 256;

const SLASH = 0x2f;
const PLUS = 0x2b;
const HASH = 0x23;
export const DOLLAR = 0x24;

/** A topic that may be published to [MQTT-4.7.3-1, MQTT-4.7.3-2, MQTT-3.3.2-2]. */
export function isTopic(topic: string): boolean {
  return topic !== '' && !hasWildcard(topic) && !topic.includes('\0');
}

export function hasWildcard(filter: string): boolean {
  return /[+#]/.test(filter);
}

/** A wildcard fills a whole level, and `#` only the last [MQTT-4.7.1-1, MQTT-4.7.1-2]. */
export function isFilter(filter: string): boolean {
  if (filter === '' || isTooDeep(filter)) return false;
  const levels = filter.split('/');
  return levels.every(
    (level, index) => level === '' || level === '+' || (level === '#' && index === levels.length - 1) || isTopic(level),
  );
}

/** For one filter, without allocating. `FilterIndex` does it for many. */
export function matches(filter: string, topic: string): boolean {
  if (hidesFrom(filter, topic)) return false;
  let at = 0;
  for (let index = 0; index < filter.length; index++) {
    const wanted = filter.charCodeAt(index);
    if (wanted === HASH) return true;
    if (wanted === PLUS) while (at < topic.length && topic.charCodeAt(at) !== SLASH) at++;
    else if (at === topic.length) return wanted === SLASH && filter.charCodeAt(index + 1) === HASH;
    else if (wanted !== topic.charCodeAt(at++)) return false;
  }
  return at === topic.length;
}

/** A leading wildcard does not match a topic that starts with $ [MQTT-4.7.2-1]. */
export function hidesFrom(filter: string, topic: string): boolean {
  return topic.charCodeAt(0) === DOLLAR && (filter.charCodeAt(0) === PLUS || filter.charCodeAt(0) === HASH);
}

/** What `$share/NAME/FILTER` subscribes to. Undefined if it is not of that form [MQTT-4.8.2-1, MQTT-4.8.2-2]. */
export function sharedFilter(share: string): string | undefined {
  return /^\$share\/[^/+#]+\/(.+)$/s.exec(share)?.[1];
}

export function isShared(filter: string): boolean {
  return filter.startsWith('$share/');
}

export function isTooDeep(topic: string): boolean {
  return topic.length >= MAX_LEVELS && topic.split('/', MAX_LEVELS + 1).length > MAX_LEVELS;
}

/** Whether a topic or filter is `root`, which starts with $, or is below it. */
export function isUnder(root: string, topic: string): boolean {
  return topic[0] === '$' && topic.startsWith(root) && (topic.length === root.length || topic[root.length] === '/');
}
