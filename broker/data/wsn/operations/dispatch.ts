import type { Notification } from '../../../../topics/documents/index.ts';
import { Refusal } from '../../../../wire/http/api.ts';
import type { Caller, HttpGuard } from '../../../access/http-guard.ts';
import type { Parts } from '../parts.ts';
import { Inlet } from '../resources/registration.ts';
import { KINDS, type Kind, type Resource } from '../resources/resource.ts';
import type { Of } from '../resources/resources.ts';
import { SoapFault } from '../soap/fault.ts';
import type { Input } from '../soap/inputs.ts';
import type { OperationName } from '../soap/operations.ts';
import { WSSE } from '../soap/security.ts';
import { SERVICES } from '../soap/wsdl.ts';
import type { Visit } from '../visit.ts';
import { Call } from './call.ts';
import { getCurrentMessage, notify, notifyAtInlet } from './publishing.ts';
import { createPullPoint, getMessages, notifyPullPoint } from './pulling.ts';
import { registerPublisher } from './registering.ts';
import { renew, setPaused, subscribe } from './subscribing.ts';

/** A path below `/wsn/`. */
type Place = { kind: 'service'; id: string } | { kind: Kind; id: string; suffix: string };

type Handlers<Target> = { [Name in OperationName]?: (call: Call, target: Target, input: Input<Name>) => Promise<void> };

async function destroy(call: Call, resource: Resource): Promise<void> {
  resource.end('its owner has ended it');
  await call.confirm();
}

/** What those who have logged in can do at each kind of place. */
const HANDLERS: { service: Handlers<unknown> } & { [K in Kind]: Handlers<Of<K>> } = {
  service: {
    Notify: (call, _, notifications) => notify(call, notifications),
    Subscribe: (call, _, input) => subscribe(call, input),
    GetCurrentMessage: (call, _, topic) => getCurrentMessage(call, topic),
    RegisterPublisher: (call, _, input) => registerPublisher(call, input),
    CreatePullPoint: createPullPoint,
  },
  subscriptions: {
    Renew: renew,
    Unsubscribe: destroy,
    PauseSubscription: (call, subscription) => setPaused(call, subscription, true),
    ResumeSubscription: (call, subscription) => setPaused(call, subscription, false),
  },
  pullpoints: { GetMessages: getMessages, DestroyPullPoint: destroy },
  registrations: { DestroyRegistration: destroy },
  publishers: {},
  feeds: {},
};

/** Their addresses are handed to publishers that have no login here. Knowing one allows Notify, and nothing else. */
const CONSUMERS = ['pullpoints', 'publishers', 'feeds'];
/** These go on while the disk cannot be written, or say for themselves that it cannot. */
const WITHOUT_DISK = ['GetMessages', 'GetCurrentMessage', 'Notify'];

export function placeOf(path: string): Place {
  const [, first = '', id = '', suffix = ''] = /^\/wsn\/(\w+)(?:\/([\w-]+)(\/\d+)?)?\/?$/.exec(path) ?? [];
  if (SERVICES.includes(first) && id === '') return { kind: 'service', id: first };
  const kind = KINDS.find((each) => each === first);
  if (kind && id !== '' && (suffix === '' || kind === 'feeds')) return { kind, id, suffix };
  throw new Refusal(404, 'there is nothing at this address: try /wsn/NotificationBroker');
}

export const takesRaw = ({ kind }: Place): boolean => kind === 'publishers' || kind === 'feeds';

/** Does what a request asks, if its sender may. */
export async function dispatch(parts: Parts, visit: Visit, place: Place, guard: HttpGuard): Promise<void> {
  const { operation, input, fault } = visit.soap;
  const check = (): void => {
    if (fault) throw new SoapFault(fault.reason, fault);
  };
  if (!operation) return check();

  if (operation === 'Notify' && CONSUMERS.includes(place.kind)) {
    const target = targetAt(parts, place);
    check();
    if (target instanceof Inlet) return notifyAtInlet(parts, visit, target, input as Notification[]);
    return notifyPullPoint(parts, visit, target as Of<'pullpoints'>, input as Notification[]);
  }

  const call = new Call(parts, visit, await identify(parts, visit, guard), guard);
  const handle = HANDLERS[place.kind][operation];
  if (!handle) {
    const offered = [...Object.keys(HANDLERS[place.kind]), ...(CONSUMERS.includes(place.kind) ? ['Notify'] : [])];
    throw new SoapFault(`this address takes ${offered.join(', ')}: send ${operation} to the address that it is about`);
  }
  const target = targetAt(parts, place);
  if (target) call.requireOwnerOf(target);
  check();
  if (!WITHOUT_DISK.includes(operation)) call.requireDisk();
  return handle(call, target as never, input as never);
}

function targetAt({ resources }: Parts, place: Place): Resource | undefined {
  if (place.kind === 'service') return undefined;
  const resource: Resource | undefined = resources.find(place.kind, place.id);
  if (resource && (!(resource instanceof Inlet) || resource.isAt(place.suffix))) return resource;
  const reason = 'what was at this address has ended, or never was: create it again';
  throw new SoapFault(reason, { detail: 'r:ResourceUnknownFault' });
}

function identify({ data: { access } }: Parts, { request, soap: { token } }: Visit, guard: HttpGuard): Promise<Caller> {
  if (!token || !access.hasUsers || request.headers.authorization) return guard.identify(access, request);
  const { username, password } = token;
  if (password !== undefined) return guard.identify(access, request, { username, password: Buffer.from(password) });
  const reason =
    'the broker keeps only hashes of passwords, so it cannot check a digest: use PasswordText or HTTP Basic';
  throw new SoapFault(guard.challenge(reason), { subcodes: [{ namespace: WSSE, name: 'UnsupportedSecurityToken' }] });
}
