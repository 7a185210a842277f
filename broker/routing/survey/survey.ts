import { encodeControl, FLEETING } from '../../../wire/link/frames.ts';
import type { Context } from '../../context.ts';
import type { Channel } from '../cluster/channel.ts';
import type { Directory } from '../tree/directory.ts';
import type { Peers } from '../tree/peers.ts';
import type { Figures, Question, Reply, SurveyMessage } from './messages.ts';
import { Returns } from './returns.ts';

const MAX_HOPS = 255;
const FLOW = 'survey';
const REMEMBERED_MS = 60_000;

/**
 * Asks every broker of the network for its figures. Questions and replies keep to the tree, so a survey dials nobody,
 * and they take turns with QoS 0, so it delays no heartbeat. Nothing is sent while nobody looks.
 */
export class Survey {
  readonly returns: Returns;
  /** For each asker, the last question that has passed here. */
  readonly #passed = new Map<string, { askedAtMs: number; atMs: number }>();

  constructor(
    private readonly context: Context,
    private readonly directory: Directory,
    private readonly channel: Channel,
    /** Only the representative has any. */
    private readonly peers: () => Peers | undefined,
    private readonly figures: () => Figures,
  ) {
    this.returns = new Returns(context, directory, (askedAtMs) => {
      const { incarnation: asker, cluster } = context.self;
      this.#question({ type: 'survey', asker, cluster, askedAtMs, hopsLeft: MAX_HOPS }, true);
    });
  }

  fromMember(message: SurveyMessage): void {
    if (message.type === 'survey') this.#question(message, false);
    else this.#reply(message, false);
  }

  fromNeighbour(neighbour: string, message: SurveyMessage): void {
    if (message.type === 'survey') this.#question(message, true, neighbour);
    else this.#reply(message, true);
  }

  tick(): void {
    const { wheel } = this.context;
    if (!wheel.strikes(REMEMBERED_MS)) return;
    for (const [asker, { atMs }] of this.#passed) if (wheel.nowMs - atMs > REMEMBERED_MS) this.#passed.delete(asker);
  }

  /** What is `new` to the cluster goes to its members. */
  #question(question: Question, isNew: boolean, source?: string): void {
    const { self, wheel } = this.context;
    const { asker, askedAtMs } = question;
    if (askedAtMs <= (this.#passed.get(asker)?.askedAtMs ?? Number.NEGATIVE_INFINITY)) return;
    this.#passed.set(asker, { askedAtMs, atMs: wheel.nowMs });
    // Taken first, or every link would show the question as queued.
    const figures = this.figures();
    if (isNew) this.#tellMembers(question);
    const { parent = null, children = [] } = this.directory.current(self.cluster)?.header ?? {};
    for (const neighbour of [parent, ...children]) if (neighbour !== source) this.#pass(neighbour, question);
    this.#reply({ ...question, type: 'surveyed', hopsLeft: MAX_HOPS, broker: self.identity, figures }, true);
  }

  #reply(reply: Reply, isNew: boolean): void {
    const { self } = this.context;
    if (reply.asker === self.incarnation) this.returns.add(reply);
    else if (reply.cluster !== self.cluster && this.peers()) this.#pass(this.directory.via(reply.cluster), reply);
    else if (isNew) this.#tellMembers(reply);
  }

  #tellMembers(message: SurveyMessage): void {
    if (this.channel.heard) this.channel.send(encodeControl(message), FLEETING, FLOW);
  }

  #pass(neighbour: string | null | undefined, message: SurveyMessage): void {
    const link = neighbour && message.hopsLeft > 0 ? this.peers()?.linkTo(neighbour) : undefined;
    link?.send(encodeControl({ ...message, hopsLeft: message.hopsLeft - 1 }), FLEETING, FLOW);
  }
}
