import { isService } from '../../../topics/services.ts';
import type { Context } from '../../context.ts';
import { shadowOf } from '../../ledger/shadow.ts';
import { Message } from '../../message.ts';
import type { Replays } from './replays.ts';
import type { Retained } from './retained.ts';

const KEPT_MS = 30 * 24 * 3600_000;

/**
 * The current message of a topic, at any site: the newer of its retained message and the last that was noted.
 * A noted one is retained under a name that no client can reach, so that MQTT subscribers are not sent an old event.
 */
export class Current {
  constructor(
    private readonly context: Context,
    private readonly retained: Retained,
    private readonly replays: Replays,
  ) {}

  /** It joins the store's open transaction. A message to a service is for its instance alone. */
  note(message: Message): void {
    if (isService(message.topic)) return;
    const { calendar } = this.context;
    const shadow = Message.of(shadowOf(message.topic), message.encode());
    this.retained.keep(Object.assign(shadow, { stamp: calendar.stamp(), expiresAtMs: calendar.nowMs + KEPT_MS }));
  }

  /** Asks the clusters in reach. A deletion of the retained message ends a noted one from before it too. */
  fetch(topic: string, done: (message: Message | undefined) => void): void {
    let left = 2;
    const answered = (): void => {
      if (--left > 0) return;
      const own = this.retained.latest(topic);
      const shadow = this.retained.current(shadowOf(topic));
      if (!shadow || shadow.stamp < (own?.stamp ?? 0)) done(own?.empty ? undefined : own);
      else done(new Message().read(shadow.buffer, shadow.payloadStart, this.context.topics));
    };
    for (const name of [topic, shadowOf(topic)]) this.replays.refresh(name, answered);
  }
}
