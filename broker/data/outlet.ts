import type { Message, Qos } from '../message.ts';

/** Why the broker closes an outlet. */
export type Farewell = 'taken-over' | 'lost' | 'shutdown' | 'revoked' | 'mourned' | 'logged-out';

/** Where a session's messages go: a client's connection, a mailbox, or the queue of a shared group. */
export interface Outlet {
  /** How many unacknowledged messages the client takes. */
  readonly window: number;
  /** Set by a client that wants its answers from services expedited, and half of the window kept for them. */
  readonly answerPrefix?: string;
  /** The queue waits while this holds. The outlet calls `Backlog.pump` when it is over. */
  readonly congested: boolean;
  /** False if the message was dropped. QoS 0 has no packet id. */
  send(message: Message, qos: Qos, packetId: number, duplicate: boolean): boolean;
  /** Whether the client is known to have a retained message, and so is not to be given it again. */
  has?(message: Message): boolean;
  /** Whether the client keeps a retained value of this topic, and so is to be told if that has been deleted. */
  keeps?(topic: string): boolean;
  /** For a while, QoS 0 must not overtake the queue. */
  heldBack?(): void;
  /** The second step of QoS 2. */
  release?(packetId: number): void;
  close(farewell: Farewell): void;
}
