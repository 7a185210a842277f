import type { Acceptor } from './acceptor.ts';
import type { CatchUp } from './catch-up.ts';
import type { Convener } from './convener.ts';
import type { Desks } from './mailroom.ts';
import type { OwnMark } from './own-mark.ts';
import type { Placement } from './placement.ts';
import type { Rings } from './rings.ts';
import type { Sequence } from './sequence.ts';
import type { Steward } from './steward.ts';

interface Readers {
  acceptor: Acceptor;
  catchUp: CatchUp;
  convener: Convener;
  mark: OwnMark;
  placement: Placement;
  rings: Rings;
  sequence: Sequence;
  steward: Steward;
}

/** Who reads which letter. */
export function desksOf({ acceptor, catchUp, convener, mark, placement, rings, sequence, steward }: Readers): Desks {
  return {
    anybody: {
      prepare: (letter) => acceptor.prepare(letter),
      install: (letter) => acceptor.install(letter),
      promise: (letter) => convener.receive(letter),
      refuse: (letter) => convener.receive(letter),
      installed: (letter) => convener.receive(letter),
      where: (letter) => placement.answer(letter),
    },
    sameSequence: {
      here: ({ cursor, cursorStamp }) => mark.uses && placement.place(cursor, cursorStamp),
      entries: ({ attachment, epoch, committed }) =>
        (sequence.log.state.placed || mark.uses) && sequence.receive(attachment, epoch, committed),
      ask: (letter) => catchUp.answer(letter),
      page: (letter) => catchUp.page(letter),
      none: (letter) => catchUp.none(letter),
      report: (letter) => steward.reported(letter),
    },
    sameRing: { ...rings.handlers, poll: (letter) => steward.polled(letter, mark.held) },
  };
}
