import { encodeControl } from '../../../wire/link/frames.ts';
import type { Network } from '../../../wire/net/network.ts';
import type { Context } from '../../context.ts';
import { Contacts } from './contacts.ts';
import type { Member, Say } from './messages.ts';
import { Reach } from './reach.ts';

/** How often one contact that leads to no member is called. The representative does the most of that. */
const REPRESENTATIVE_CALL_MS = 200;
const MEMBER_CALL_MS = 2000;

/** Gets what membership has to say to those that it is for, whether multicast reaches them or not. */
export class Voice {
  readonly reach: Reach;
  readonly contacts: Contacts;
  #members: readonly Member[] = [];

  constructor(
    private readonly context: Context,
    private readonly network: Network,
  ) {
    this.reach = new Reach(context, network);
    this.contacts = new Contacts(context);
  }

  follow(members: readonly Member[]): void {
    this.#members = members;
    this.reach.follow(members);
    this.contacts.follow(members);
  }

  tick(): void {
    const { self, wheel } = this.context;
    const representative = this.#members[0];
    const own = this.network.location?.lan;
    if (!representative || own === undefined) return;
    this.reach.tick();
    if (!wheel.strikes(representative.incarnation === self.incarnation ? REPRESENTATIVE_CALL_MS : MEMBER_CALL_MS))
      return;
    const contact = this.contacts.takeDue(own);
    if (!contact) return;
    const { lan, whom } = contact;
    this.say({ type: 'call', representative: representative.lan, whom, peer: whom ? undefined : lan }, lan);
  }

  /** What is for all is multicast in any case: brokers that are no members may hear it. */
  readonly say: Say = (message, lan) => {
    const datagram = encodeControl(message);
    if (lan !== undefined) return this.network.unicast(datagram, lan);
    this.network.multicast(datagram);
    // A beacon has a shorter form, since it is most of what an idle cluster says. A leave is not repeated.
    const copy =
      message.type === 'beacon' && !message.probe ? encodeControl({ type: 'here', view: message.view }) : datagram;
    for (const member of message.type === 'roster' ? message.members : this.#members) {
      if (member.incarnation === this.context.self.incarnation) continue;
      if (message.type === 'leave' || this.reach.needsCopy(member.incarnation)) this.network.unicast(copy, member.lan);
    }
  };
}
