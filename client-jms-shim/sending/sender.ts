import { nanoid } from 'nanoid';
import { Extension, MEMBERS_TOPIC } from '../../topics/extensions.ts';
import { ignore } from '../../wire/ignore.ts';
import type { Target } from '../dial.ts';
import type { SkerryError } from '../errors.ts';
import type { LineUser } from '../mqtt/line.ts';
import type { Incoming } from '../mqtt/publication.ts';
import { Switchboard } from '../mqtt/switchboard.ts';
import type { Greeting, Transport } from '../mqtt/transport.ts';
import type { Settings } from '../options.ts';
import { Watches } from '../services/watches.ts';
import { Outbox } from './outbox.ts';

/** The user of a connection's lead line. It carries the sends, and hears of other brokers and of services. */
export class Sender implements LineUser {
  readonly greeting: Greeting;
  readonly outbox: Outbox;
  readonly board: Switchboard;
  readonly watches: Watches;
  readonly fail: (error: SkerryError) => void;
  /** Gets the notices and the replies that come to the connection as a guest of services. */
  onAnswer: (message: Incoming) => void = ignore;
  /** The broker in use, or the last one. */
  broker!: Pick<Transport, 'target' | 'isSkerry'>;
  #transport: Transport | undefined;

  constructor(targets: readonly Target[], settings: Settings, fail: (error: SkerryError) => void) {
    const userProperties = { [Extension.members]: String(settings.failover) };
    this.greeting = { clientId: `skerry-${nanoid(16)}`, userProperties };
    this.outbox = new Outbox(settings);
    this.board = new Switchboard(targets, settings, this);
    this.watches = new Watches(settings);
    this.fail = fail;
  }

  async attach(transport: Transport): Promise<void> {
    this.broker = this.#transport = transport;
    transport.intake.begin((message) => {
      if (message.packetId !== undefined) transport.acknowledge([message.packetId]);
      if (message.topic === MEMBERS_TOPIC) this.board.addresses.learn(transport.target, message.payload);
      else if (!this.watches.take(message)) this.onAnswer(message);
    });
    this.watches.attach(transport);
    // Consumers subscribe first, so that they get what their own connection kept back, and the replies to it.
    void this.board.awaitConsumers().then(() => {
      if (transport === this.#transport) this.outbox.attach(transport);
    });
  }

  detach(): undefined {
    this.#transport = undefined;
    this.outbox.detach();
    this.watches.detach();
  }
}
