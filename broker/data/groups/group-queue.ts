import type { Context } from '../../context.ts';
import { MIN_HOLD_S } from '../../interest.ts';
import type { Message, Qos } from '../../message.ts';
import { MAX_SPAN, type Outbound } from '../outbound.ts';
import type { Outlet } from '../outlet.ts';
import type { Session } from '../session.ts';
import type { Sessions } from '../sessions.ts';
import type { Place } from './member.ts';

/** Before a group's name, for the queue of what stays behind when the rest goes on to another cluster. */
export const LOCAL_PREFIX = 'local ';

interface GroupQueueListener {
  congested(): boolean;
  /** False if the queue is done with the message. */
  offer(message: Message, outbound: Outbound, packetId: number): boolean;
  /** Whether any member is connected. */
  attended(): boolean;
  closed(): void;
}

/** A queue of a shared group. It is a session on disk, from when it is first needed. */
export class GroupQueue implements Outlet {
  readonly window = MAX_SPAN;
  session: Session | undefined;

  constructor(
    private readonly context: Context,
    private readonly sessions: Sessions,
    private readonly name: string,
    private readonly listener: GroupQueueListener,
  ) {}

  get congested(): boolean {
    return this.listener.congested();
  }

  get bytes(): number {
    return this.session?.backlogBytes ?? 0;
  }

  get owed(): number {
    return this.session?.backlog?.owed ?? 0;
  }

  /** Takes up what an earlier run left. */
  restore(): void {
    if (this.sessions.groups.has(this.name)) this.open();
  }

  open(): Session {
    if (this.session) return this.session;
    const { sessions, name } = this;
    this.session = sessions.groups.get(name) ?? sessions.openQueue('group', name, null, MIN_HOLD_S);
    this.saveAttendance();
    this.session.attach(this);
    return this.session;
  }

  put(message: Message): void {
    this.open().deliver(message, message.qos, true, undefined);
  }

  holds({ outbound, packetId }: Place): boolean {
    return outbound === this.session?.backlog?.of(packetId);
  }

  /** After a crash, messages count as perhaps delivered only if somebody was there to take them. */
  saveAttendance(): void {
    if (!this.session) return;
    this.session.leftAtS = this.listener.attended() ? null : this.context.uptime.nowS;
    this.session.save();
  }

  end(cause: string): void {
    if (this.session) this.sessions.end(this.session, cause);
    this.close();
  }

  send(message: Message, _qos: Qos, packetId: number): boolean {
    return this.listener.offer(message, this.session?.backlog?.of(packetId) as Outbound, packetId);
  }

  close(): void {
    this.session = undefined;
    this.listener.closed();
  }
}
