const MAX_LEVELS = 256;

/** A topic that may be published to [MQTT-4.7.3-1, MQTT-4.7.3-2, MQTT-3.3.2-2]. */
export function isTopic(topic: string): boolean {
  return topic !== '' && !/[+#]/.test(topic) && !topic.includes('\0');
}

/** A wildcard fills a whole level, and `#` only the last [MQTT-4.7.1-1, MQTT-4.7.1-2]. */
export function isFilter(filter: string): boolean {
  const levels = filter.split('/', MAX_LEVELS + 1);
  if (filter === '' || levels.length > MAX_LEVELS) return false;
  return levels.every(
    (level, index) => level === '' || level === '+' || (level === '#' && index === levels.length - 1) || isTopic(level),
  );
}

/** For one filter. `FilterIndex` does it for many. */
export function matches(filter: string, topic: string): boolean {
  if (topic.startsWith('$') && /^[+#]/.test(filter)) return false;
  const wanted = filter.split('/');
  const levels = topic.split('/');
  if (wanted.at(-1) === '#') levels.splice(wanted.length - 1, levels.length, '#');
  return levels.length === wanted.length && wanted.every((name, index) => name === '+' || name === levels[index]);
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
