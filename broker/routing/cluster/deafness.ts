import type { Membership } from './membership.ts';
import type { Member } from './messages.ts';

/**
 * Multicast alone keeps a broker on the roster, but the LAN channel starts and goes on only by unicast. If the `stuck`
 * members take nothing from it, either they get no unicast or this broker does not.
 */
export function deafnessProblem({ me, reach }: Membership, stuck: Member[]): string | undefined {
  if (!me || stuck.length === 0) return undefined;
  const names = stuck.map(({ name }) => name).join(', ');
  const [from, to, deaf] = reach.echoed ? ['this broker', names, stuck] : [names, 'this broker', [me]];
  return (
    `unicast from ${from} does not reach ${to}, so messages between them are held up or missed: ` +
    `let UDP to ${deaf.map(({ lan }) => lan).join(', ')} through the firewall`
  );
}
