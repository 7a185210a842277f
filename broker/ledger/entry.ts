import { z } from 'zod';

export type Scope = 'broker' | 'cluster' | 'network';

/** What the ledger holds, and how far each kind spreads. */
export const SCOPES = {
  /** By topic: the last retained message that was published in this cluster. */
  retained: 'cluster',
  /** By topic: retained messages up to this stamp are deleted. */
  erased: 'network',
  /** By topic: the same for a local topic, whose name and value are this cluster's own. */
  cleared: 'cluster',
  /** By topic: the newest retained message that this broker's subscribers have been given. */
  known: 'broker',
  /** By loan: a shared group's message that a slow member has, and that the group's queue has let go of. */
  overdue: 'broker',
  /** By client id: which broker holds its persistent session. */
  session: 'cluster',
  /** By user and client id: the sessions with a purpose that were begun before this are over. */
  dissolved: 'network',
  /** By client id: its will, until that is published or withdrawn. */
  will: 'cluster',
  /** By client id: the will that was published last, and when. */
  mourned: 'cluster',
  /** By member: how far it has come in the entries about sessions and wills. */
  progress: 'cluster',
  /** By name: which member runs a bridge, and how that goes. */
  bridge: 'cluster',
  /** By cluster and name: what a bridge carries. */
  span: 'network',
  /** By bridge and topic: the retained values that have crossed it last. */
  crossed: 'cluster',
  /** Under the empty key: the voters for ordered topics. */
  ring: 'network',
  /** By name. */
  user: 'network',
  /** By whom they are for. */
  rules: 'network',
} as const satisfies Record<string, Scope>;

export type Kind = keyof typeof SCOPES;

/** Retained messages may come in any amount, so they are numbered apart, and nothing else waits behind them. */
function isBulk(kind: Kind): boolean {
  return kind === 'retained' || kind === 'erased' || kind === 'cleared' || kind === 'crossed';
}

/** `+` for bulk, the first letter of the scope, and the incarnation. What never leaves the broker has no author. */
export function authorName(kind: Kind, incarnation: string): string {
  return SCOPES[kind] === 'broker' ? '' : `${isBulk(kind) ? '+' : ''}${SCOPES[kind][0]}${incarnation}`;
}

export function writesBulk(author: string): boolean {
  return author.startsWith('+');
}

export interface Version {
  /** Network time. */
  stamp: number;
  value: Buffer;
}

/** How long a removal is remembered, for a broker that has been away with what it removes. */
export const REMOVAL_KEPT_MS = 30 * 24 * 3600_000;

/** A removal is an entry too, with an empty value, so that it outlives what it removes. */
export interface Entry extends Version {
  kind: Kind;
  key: string;
  /** By this broker's calendar, or 0 for never. */
  expiresAtMs: number;
  /** One run of one broker, for one scope and for bulk or the rest. It numbers its entries from 1. */
  author: string;
  number: number;
}

/** By author, the number up to which a broker has every entry, or what replaced it. */
export type Vector = Record<string, number>;

export function isNewer(version: Version, than: Version | undefined): boolean {
  return !than || (version.stamp - than.stamp || version.value.compare(than.value)) > 0;
}

/** For a value that is JSON. One that cannot be read counts as none. */
export function decodeJson<T>(schema: z.ZodType<T>, entry: Pick<Entry, 'value'> | undefined): T | undefined {
  try {
    return entry && schema.parse(JSON.parse(entry.value.toString()));
  } catch {
    return undefined;
  }
}

export const vector = z.record(z.string(), z.int());
