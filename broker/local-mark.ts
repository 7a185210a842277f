import { type Message, NO_PICKS, type Pick } from './message.ts';

// Other clusters may publish under the name of a local topic. This tells the cluster's own retained messages from
// theirs. It travels among a message's picks, where it names no broker, and is taken off with them.

export const LOCAL_MARK: Pick = { share: '', cluster: '', broker: '' };

export function markLocal(message: Message): void {
  message.picks = [...message.picks, LOCAL_MARK];
}

export function isMarkedLocal({ picks }: Message): boolean {
  return picks !== NO_PICKS && picks.some(({ broker }) => broker === LOCAL_MARK.broker);
}
