import type { ISubackPacket, ISubscribePacket, IUnsubackPacket, IUnsubscribePacket } from 'mqtt-packet';
import { Extension } from '../../../topics/extensions.ts';
import { isFilter, isShared, isUnder, sharedFilter } from '../../../topics/filters.ts';
import { PRESENCE_ROOT } from '../../../topics/services.ts';
import { userProperty } from '../../../topics/typed-properties.ts';
import type { Context } from '../../context.ts';
import { Criteria } from '../../criteria.ts';
import type { Data } from '../data.ts';
import { isOfServices, isRouted, maySubscribe, noteDenial } from '../rights.ts';
import { type Refusal, serviceOf } from '../services/admission.ts';
import type { Login } from '../services/logins.ts';
import type { Session } from '../session.ts';
import type { Subscription } from '../subscription.ts';
import { isSystem } from '../system-topics.ts';
import { Reason, Violation } from './codes.ts';
import type { Terms } from './handshake.ts';

// Values of Retain Handling.
const IF_NEW = 1;
const NEVER = 2;

const REFUSALS: Record<Refusal['kind'], number> = {
  wildcard: Reason.wildcardSubscriptionsNotSupported,
  invalid: Reason.topicFilterInvalid,
  forbidden: Reason.notAuthorized,
  unsupported: Reason.implementationSpecific,
  full: Reason.quotaExceeded,
};

/** What has become of one filter. */
interface Verdict {
  code: number;
  text?: string;
  /** To run once SUBACK has gone out. It brings the retained messages. */
  sequel?: () => void;
  login?: Login;
}

/** Calls `answer` once the network knows. */
export function subscribe(
  context: Context,
  data: Data,
  session: Session,
  { messageId, subscriptions, properties }: ISubscribePacket,
  { version, bridge, explains }: Pick<Terms, 'version' | 'bridge' | 'explains'>,
  answer: (packet: ISubackPacket, sequels: (() => void)[]) => void,
): void {
  checkNotEmpty(messageId, subscriptions);
  // [MQTT-3.8.3-4]
  if (subscriptions.some(({ topic, nl }) => nl && isShared(topic))) {
    throw new Violation(Reason.protocolError, 'a shared subscription asks for No Local');
  }

  const criteria = criteriaOf(context, session, properties);
  const identifier = properties?.subscriptionIdentifier ?? 0;
  const first = subscriptions.map(({ topic: filter, qos, nl = false, rap = false, rh = 0 }): Verdict => {
    if (criteria instanceof Error) return { code: Reason.implementationSpecific, text: criteria.message };
    const wantsRetained = rh !== NEVER && !isShared(filter);
    const options = { noLocal: nl || bridge, keepsRetain: rap || bridge, replays: wantsRetained && isRouted(filter) };
    const replay = wantsRetained && !(rh === IF_NEW && session.subscriptions.has(filter));
    const subscription = { qos, identifier, criteria, ...options };
    return refusalOf(context, data, session, filter, subscription) ?? add(data, session, filter, subscription, replay);
  });

  const services = first.flatMap(({ login }) => login?.service ?? []);
  whenKnown(data, services, (confirmed) => {
    if (!confirmed) context.counters.unconfirmedSubscriptions++;
    const verdicts = first.map(
      (verdict) => verdictOf(verdict.login && data.services.logins.confirm(verdict.login)) ?? verdict,
    );
    const granted = verdicts.map(({ code }) => (version === 5 ? code : Math.min(code, Reason.failure)));
    const reasonString = verdicts.find(({ text }) => text)?.text;
    answer(
      { cmd: 'suback', messageId, granted, properties: explains && reasonString ? { reasonString } : undefined },
      verdicts.flatMap(({ sequel }) => sequel ?? []),
    );
  });
}

/** A logout is answered once the network knows, and the instance has been sent what was on its way. */
export function unsubscribe(
  data: Data,
  session: Session,
  { messageId, unsubscriptions }: IUnsubscribePacket,
  answer: (packet: IUnsubackPacket) => void,
): void {
  checkNotEmpty(messageId, unsubscriptions);
  const granted = unsubscriptions.map((filter) => {
    if (data.table.unsubscribe(session, filter)) return Reason.success;
    return topicsOf(filter) ? Reason.noSubscriptionExisted : Reason.topicFilterInvalid;
  });
  const services = unsubscriptions.flatMap((filter) => serviceOf(filter) ?? []);
  const endings = services.map((service) => data.services.logins.leave(session, service));
  const finish = (): void => {
    for (const end of endings) end();
    answer({ cmd: 'unsuback', messageId, granted });
  };
  if (services.length > 0)
    whenKnown(data, services, () => data.services.reception.whenDrained(session, services, finish));
  else finish();
}

function whenKnown({ routing }: Data, services: string[], action: (confirmed: boolean) => void): void {
  routing.services.whenAnnounced(services, () => routing.whenKnown(action));
}

function add(data: Data, session: Session, filter: string, subscription: Subscription, replay: boolean): Verdict {
  const { table, replays, services, system } = data;
  const code = subscription.qos;
  if (!table.subscribe(session, filter, subscription)) return { code: Reason.quotaExceeded };
  const service = serviceOf(filter);
  if (service) return { code, login: services.logins.enter(session, service, subscription) };
  if (isUnder(PRESENCE_ROOT, filter)) return { code, sequel: () => services.presence.replay(session, filter) };
  if (!replay || isOfServices(filter)) return { code };
  const sequel = isSystem(filter)
    ? () => system.replay(session, filter, subscription)
    : replays.prepare(session, filter);
  return { code, sequel };
}

function criteriaOf(
  { warnings }: Context,
  { name }: Session,
  properties: ISubscribePacket['properties'],
): Criteria | Error | undefined {
  try {
    return Criteria.of(userProperty(properties, Extension.selector), userProperty(properties, Extension.topics));
  } catch (error) {
    if (!Criteria.isFault(error)) throw error;
    warnings.warn(`criteria ${name}`, `${name} cannot subscribe: ${error.message}`);
    return error;
  }
}

/** The filter that topics are matched against, if it is a valid one. */
function topicsOf(filter: string): string | undefined {
  const topics = isShared(filter) ? sharedFilter(filter) : filter;
  return topics !== undefined && isFilter(topics) ? topics : undefined;
}

function refusalOf(
  context: Context,
  { services }: Data,
  session: Session,
  filter: string,
  subscription: Subscription,
): Verdict | undefined {
  const topics = topicsOf(filter);
  if (!topics) return { code: Reason.topicFilterInvalid };
  if (isShared(filter) && !isRouted(topics)) {
    const text = serviceOf(topics) && `instances share the load anyway: subscribe to ${topics}`;
    return { code: Reason.sharedSubscriptionsNotSupported, text };
  }
  const ordinary = (): Verdict | undefined =>
    maySubscribe(session.permit, topics, isShared(filter)) ? undefined : { code: Reason.notAuthorized };
  const verdict = isOfServices(filter) ? verdictOf(services.refusal(session, filter, subscription)) : ordinary();
  if (verdict?.code !== Reason.notAuthorized) return verdict;
  const why = verdict.text ? `: ${verdict.text}` : '';
  noteDenial(context, session.name, `${session.name} may not subscribe to ${JSON.stringify(filter)}${why}`);
  return verdict;
}

function verdictOf(refusal: Refusal | undefined): Verdict | undefined {
  return refusal && { code: REFUSALS[refusal.kind], text: refusal.text };
}

/** [MQTT-2.2.1-3, MQTT-3.8.3-2, MQTT-3.10.3-2] */
function checkNotEmpty(packetId: number | undefined, filters: unknown[]): void {
  if (!packetId || filters.length === 0) throw new Violation(Reason.protocolError, 'a request has no id or no filter');
}
