import type { OrderingStatus } from '../../broker/routing/ordering/standing.ts';
import { formatBytes } from '../../wire/program/units.ts';
import { formatTable } from './table.ts';

export function formatRing(ordering: OrderingStatus | null): string {
  if (!ordering) return 'there is no ring: this broker knows of no use of the topics under $ordered/';
  const { state, voters, waitingFor, number, unordered, keptBytes } = ordering;
  return formatTable([
    ['state', state],
    ['voters', voters.join(', ') || 'none yet'],
    ['waiting for', waitingFor.join(', ') || 'nobody'],
    ['last number', String(number ?? 'none: this broker does not follow the sequence')],
    ['waiting here', countMessages(unordered)],
    ['kept for others', formatBytes(keptBytes)],
  ]);
}

/** The same in one line. */
export function summarizeRing({ state, voters, waitingFor, number, unordered }: OrderingStatus): string {
  const parts = [
    waitingFor.length > 0 ? `waiting for ${waitingFor.join(', ')}` : state,
    voters.length > 0 && `voters ${voters.join(', ')}`,
    number !== null && `last number ${number}`,
    unordered > 0 && `${countMessages(unordered)} waiting here`,
  ];
  return parts.filter(Boolean).join('; ');
}

function countMessages(count: number): string {
  return count === 1 ? '1 message' : `${count} messages`;
}
