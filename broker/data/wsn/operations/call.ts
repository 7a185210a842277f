import { declare, type Endpoint, resolveTermination, type Termination } from '../../../../topics/documents/index.ts';
import { ruleAdvice } from '../../../../topics/ordered.ts';
import { type Content, quote, xml } from '../../../../wire/xml/index.ts';
import type { Caller, HttpGuard } from '../../../access/http-guard.ts';
import { noteDenial } from '../../rights.ts';
import { CallError } from '../calls/call-error.ts';
import { diskTrouble } from '../disk.ts';
import type { Parts } from '../parts.ts';
import { mayOwn, type Resource, type State } from '../resources/resource.ts';
import { isAnonymous } from '../soap/addressing.ts';
import { SoapFault } from '../soap/fault.ts';
import { type Detail, OPERATIONS, type OperationName } from '../soap/operations.ts';
import type { Visit } from '../visit.ts';

/** When something ends: as the client is told, which is Infinity for never, and as it is saved. */
export interface Lifetime {
  nowMs: number;
  untilMs: number;
  endsAtMs: number | undefined;
}

/** A request from somebody who has been let in, and the steps that several operations share. */
export class Call {
  constructor(
    readonly parts: Parts,
    readonly visit: Visit,
    readonly caller: Caller,
    private readonly guard: HttpGuard,
  ) {}

  /** For a new resource. */
  get owner(): State {
    const { user } = this.caller;
    if (mayOwn(this.parts.data.access, user)) return { user, base: this.visit.base };
    throw new SoapFault(this.guard.challenge('what this makes needs a user to belong to: log in as one'));
  }

  /** The rules do not allow something. */
  deny(what: string, topic: string, detail: Detail = 'wsnt:TopicNotSupportedFault'): SoapFault {
    const message = denial(this.parts, this.caller.user, what, topic);
    return new SoapFault(this.guard.forbid(this.caller, message), { detail });
  }

  requireOwnerOf({ state }: Resource): void {
    if (state.user === this.caller.user || this.caller.isAdmin()) return;
    throw this.guard.forbid(this.caller, "this is another user's: log in as that user, or as an administrator");
  }

  lifetime(
    termination: Termination = { kind: 'never' },
    detail: Detail = 'wsnt:UnacceptableInitialTerminationTimeFault',
  ): Lifetime {
    const { calendar, clock } = this.parts.context;
    const nowMs = clock.wallMs();
    const untilMs = resolveTermination(termination, nowMs);
    if (untilMs <= nowMs) throw new SoapFault('the termination time has passed: give a later one', { detail });
    return { nowMs, untilMs, endsAtMs: untilMs === Infinity ? undefined : calendar.nowMs + untilMs - nowMs };
  }

  /** Refuses an address that the broker may not call. */
  async vet({ address }: Endpoint): Promise<void> {
    if (isAnonymous(address))
      throw new SoapFault('an anonymous address cannot be called: give a real one, or a pull point');
    try {
      await this.parts.http.vet(address, this.visit.manner.requester);
    } catch (error) {
      throw error instanceof CallError ? new SoapFault(error.message) : error;
    }
  }

  /** Comes before a change, which could otherwise be neither confirmed nor taken back. */
  requireDisk(): void {
    const { store } = this.parts.context;
    if (store.failure) throw new SoapFault(`${diskTrouble(store)}: try again later`, { code: 'Receiver' });
  }

  /** Answers once all changes so far are on the disk. */
  async confirm(content?: Content): Promise<boolean> {
    await this.parts.context.store.synced();
    return this.reply(content);
  }

  /** Gives the client a new resource. If the client has gone, nobody could ever end it, so it ends now. */
  async handOver(resource: Resource, content: Content): Promise<void> {
    if (await this.confirm(content)) resource.start();
    else resource.end('its client did not wait for its address');
  }

  reply(content?: Content): Promise<boolean> {
    const operation = this.visit.soap.operation as OperationName;
    const { prefix } = OPERATIONS[operation];
    const tag = `${prefix}:${operation}Response`;
    return this.visit.reply(xml`<${tag}${declare(prefix)}>${content}</${tag}>`);
  }
}

/** Counts and logs it, and gives the reason for the fault. */
export function denial({ context }: Parts, user: string | null, what: string, topic: string): string {
  const who = user === null ? 'an anonymous SOAP client' : `the user ${quote(user)}`;
  noteDenial(context, who, `${who} may not ${what} ${quote(topic)}`);
  return `${who} may not ${what} ${quote(topic)}: ask an administrator for the right${ruleAdvice(topic)}`;
}

export function noRoom(cause: string): SoapFault {
  return new SoapFault(`${cause}, so none of the messages was taken: try again later`, { code: 'Receiver' });
}

export function reserved(topic: string): SoapFault {
  const reason = `the topic ${quote(topic)} is reserved for the broker: use another`;
  return new SoapFault(reason, { detail: 'wsnt:TopicNotSupportedFault' });
}
