import { readCanonical, writeCanonical } from './expression/canonical-form.ts';
import { coverOf, covers } from './expression/covering.ts';
import { Path, TopicLevels } from './expression/path.ts';
import { readPrefixed, writePrefixed } from './expression/prefixed-form.ts';
import { isFilter, isTooDeep, isTopic } from './filters.ts';
import { isOrdered } from './ordered.ts';
import {
  checkMqttText,
  checkNotReserved,
  MAX_TOPIC_BYTES,
  type Namespaces,
  Prefixes,
  TopicNameError,
  trimSpace,
  unlessRefused,
} from './ws-topics.ts';

export const DIALECTS = {
  simple: 'http://docs.oasis-open.org/wsn/t-1/TopicExpression/Simple',
  concrete: 'http://docs.oasis-open.org/wsn/t-1/TopicExpression/Concrete',
  full: 'http://docs.oasis-open.org/wsn/t-1/TopicExpression/Full',
  concreteSet: 'http://www.onvif.org/ver10/tev/topicExpression/ConcreteSet',
} as const;

export type Dialect = keyof typeof DIALECTS;

export const MAX_PATHS = 64;
/** Of all paths together. A match compares each with each level of the topic at most once. */
export const MAX_EXPRESSION_LEVELS = 512;

/** A set of topics, as WS-Topics writes it. Every way to make one throws a TopicNameError that names the fault. */
export class TopicExpression {
  /** MQTT filters that between them match every topic of the set. None of them covers another. */
  readonly filters: readonly string[];
  /** The filters match no other topic. */
  readonly exact: boolean;
  /** The narrowest single filter that matches the whole set, for a shared group. */
  readonly cover: string;
  /** The MQTT topic, if the set is just one. */
  readonly topic: string | undefined;
  /** One line without prefixes. It is the same however the namespaces were spelt and the paths ordered. */
  readonly canonical: string;
  readonly #paths: readonly Path[];

  private constructor(text: string, paths: readonly Path[]) {
    checkPaths(text, paths);
    const distinct = new Map(paths.map((path) => [writeCanonical(path), path]));
    const needed = [...distinct]
      .filter(
        ([, path], _, all) =>
          !all.some(([, other]) => other !== path && other.exact && covers(other.filter, path.filter)),
      )
      .sort(([a], [b]) => (a < b ? -1 : 1));
    this.canonical = needed.map(([canonical]) => canonical).join('|');
    checkMqttText(this.canonical, text);
    this.#paths = needed.map(([, path]) => path);

    const filters = [...new Set(this.#paths.map((path) => path.filter))];
    this.filters = filters.filter((filter) => !filters.some((other) => other !== filter && covers(other, filter)));
    this.exact = this.#paths.every((path) => path.exact);
    this.cover = coverOf(this.filters);
    this.topic = isTopic(this.cover) ? this.cover : undefined;
  }

  static parse(text: string, namespaces: Namespaces = {}, dialect: Dialect = 'full'): TopicExpression {
    const paths = splitUnion(text).map((path) => readPrefixed(path, text, namespaces));
    const expression = new TopicExpression(text, paths);
    checkDialect(text, dialect);
    return expression;
  }

  /** Reads what `canonical` gave, or the like written by hand. */
  static fromCanonical(canonical: string): TopicExpression {
    return new TopicExpression(
      canonical,
      splitUnion(canonical).map((path) => readCanonical(path, canonical)),
    );
  }

  /** The topics that one MQTT filter matches. */
  static ofFilter(mqttFilter: string): TopicExpression {
    if (mqttFilter !== '' && !isTooDeep(mqttFilter) && !isFilter(mqttFilter)) {
      throw new TopicNameError(mqttFilter, 'is not an MQTT filter: give "+" a whole level, and "#" the last');
    }
    return new TopicExpression(mqttFilter, [new Path(mqttFilter.split('/'))]);
  }

  /**
   * The expression again, with the prefixes ns1, ns2, ..., in the simplest dialect that can say it. Undefined if
   * WS-Topics cannot, as for the filter `/dev/+`.
   */
  toPrefixed(): { text: string; namespaces: Namespaces; dialect: Dialect } | undefined {
    const prefixes = new Prefixes();
    const text = this.#paths.map((path) => writePrefixed(path, prefixes)).join('|');
    const { namespaces } = prefixes;
    const readBack = unlessRefused(() => TopicExpression.parse(text, namespaces));
    return readBack?.canonical === this.canonical ? { text, namespaces, dialect: simplestDialect(text) } : undefined;
  }

  matches(mqttTopic: string): boolean {
    const topic = new TopicLevels(mqttTopic);
    return this.#paths.some((path) => path.matches(topic));
  }
}

function splitUnion(text: string): string[] {
  if (text.length > MAX_TOPIC_BYTES)
    throw new TopicNameError(text, `is too long: shorten it to ${MAX_TOPIC_BYTES} bytes`);
  const paths = text.split('|', MAX_PATHS + 1);
  if (paths.length > MAX_PATHS) throw new TopicNameError(text, `has more than ${MAX_PATHS} paths: use wildcards`);
  return paths;
}

function checkPaths(text: string, paths: readonly Path[]): void {
  if (paths.reduce((sum, path) => sum + path.levels.length, 0) > MAX_EXPRESSION_LEVELS) {
    throw new TopicNameError(text, `has more than ${MAX_EXPRESSION_LEVELS} levels: use fewer or shorter paths`);
  }
  for (const { filter, levels } of paths) {
    if (filter === '') {
      const fault = paths.length === 1 ? 'is empty: name a topic' : 'has an empty path: put one on each side of "|"';
      throw new TopicNameError(text, fault);
    }
    if (isTooDeep(filter)) throw new TopicNameError(text, 'has a path with too many levels for MQTT: shorten it');
    checkMqttText(levels.join('/'), text);
    // No wildcard reaches such a topic, so the union would have no cover.
    if (paths.length > 1) checkNotReserved(filter, text);
  }
  if (new Set(paths.map(({ filter }) => isOrdered(filter))).size > 1) {
    throw new TopicNameError(text, 'has both ordered and ordinary topics: subscribe to each kind by itself');
  }
}

/** Of a text that is well-formed in the Full dialect. */
function simplestDialect(text: string): Dialect {
  const paths = text.split('|').map(trimSpace);
  if (paths.some((path) => /\*|\/\/|\/\.(\/|$)/.test(path.replace(/\/\/\.$/, '')))) return 'full';
  if (paths.length > 1 || text.includes('//')) return 'concreteSet';
  return text.includes('/') ? 'concrete' : 'simple';
}

/** Simple passes for Concrete, since CXF and some cameras send whole paths as Simple. */
function checkDialect(text: string, dialect: Dialect): void {
  const needed = simplestDialect(text);
  if (needed === 'full' && dialect !== 'full') {
    throw new TopicNameError(text, 'has "*", or "//" or "." other than a final "//.": use the Full dialect');
  }
  if (needed === 'concreteSet' && (dialect === 'simple' || dialect === 'concrete')) {
    throw new TopicNameError(text, 'has "|" or "//.": use the Full or the ConcreteSet dialect');
  }
}
