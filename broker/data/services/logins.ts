import { topicOf } from '../../../topics/services.ts';
import type { Instance, ServiceRouting } from '../../boundary.ts';
import type { Context } from '../../context.ts';
import type { ClientsTable } from '../clients-table.ts';
import { noteDenial } from '../rights.ts';
import type { Session } from '../session.ts';
import { type Grant, grantOf, type Subscription } from '../subscription.ts';
import { forbidden, outranked, type Refusal, unlisted } from './admission.ts';
import type { Notices } from './notices.ts';

/** Every other broker has them in memory. */
const MAX_LOGINS = 200_000;

export interface Login extends Instance {
  session: Session;
  grant: Grant;
  noLocal: boolean;
  /** One that is `leaving` has left the directory, and still takes what was on its way. */
  state: 'joining' | 'in' | 'leaving';
  /** When a message last came for it. */
  calledAtMs?: number;
  /** Why the broker has ended it. */
  objection?: string;
}

/** The instances at this broker. Each lasts while its session is connected, and has its subscription. */
export class Logins {
  /** By service and client id. */
  readonly #byService = new Map<string, Map<string, Login>>();
  /** By service, oldest first. */
  readonly #bySession = new Map<Session, Map<string, Login>>();
  /** Services of which another instance may have come into view. */
  readonly #contested = new Set<string>();
  #size = 0;
  #listRevision = 0;

  constructor(
    private readonly context: Context,
    private readonly directory: ServiceRouting,
    private readonly table: ClientsTable,
    private readonly notices: Notices,
  ) {
    directory.watchers.add((service) => this.#byService.has(service) && this.#contested.add(service));
  }

  get(service: string, clientId: string): Login | undefined {
    return this.#byService.get(service)?.get(clientId);
  }

  oldestOf(session: Session): Login | undefined {
    return this.#bySession.get(session)?.values().next().value;
  }

  refusal(session: Session, service: string): Refusal | undefined {
    const known = this.get(service, session.clientId);
    if (!known && this.#size >= MAX_LOGINS)
      return { kind: 'full', text: `this broker has ${MAX_LOGINS} logins already` };
    const objection = this.#objection(session, known ?? this.#instance(session, service));
    return objection === undefined ? undefined : forbidden(objection);
  }

  /** For one that has no refusal. To subscribe again is no new login. */
  enter(session: Session, service: string, subscription: Subscription): Login {
    const terms = { grant: grantOf([subscription]), noLocal: subscription.noLocal };
    const known = this.get(service, session.clientId);
    if (known && known.state !== 'leaving') return Object.assign(known, terms);
    if (known) this.#remove(known);
    const login: Login = { ...this.#instance(session, service), session, ...terms, state: 'joining' };
    this.#byService.set(service, (this.#byService.get(service) ?? new Map()).set(login.instance, login));
    this.#bySession.set(session, (this.#bySession.get(session) ?? new Map()).set(service, login));
    this.#size++;
    this.directory.setLogin(service, login.instance, login.since);
    return login;
  }

  /** The network knows of the login, and this broker of any that raced it. Gives what has ended it, if anything has. */
  confirm(login: Login): Refusal | undefined {
    this.#review(login);
    if (login.state === 'joining') login.state = 'in';
    return login.objection === undefined ? undefined : forbidden(login.objection);
  }

  /** A persistent session is back, and has the subscription. */
  resume(session: Session, service: string, subscription: Subscription): void {
    const refusal = this.refusal(session, service);
    if (refusal) this.#expel(session, service, refusal.text, true);
    else this.enter(session, service, subscription).state = 'in';
  }

  /** Gives the function that ends the login, for when the network knows. */
  leave(session: Session, service: string): () => void {
    const login = this.get(service, session.clientId);
    if (login) this.#withdraw(login);
    return () => login && this.#remove(login);
  }

  disconnected(session: Session): void {
    for (const login of this.#bySession.get(session)?.values() ?? []) this.#remove(login);
  }

  /** After a change of the rules or of the list. */
  reviewAll(): void {
    for (const service of this.#byService.keys()) this.#reviewService(service);
  }

  /** An entry that has gone ends no login, since its broker may only be restarting. */
  tick(): void {
    const { directory } = this;
    if (this.#listRevision !== directory.listRevision) this.reviewAll();
    this.#listRevision = directory.listRevision;
    const exclusive = [...this.#contested].filter((name) => directory.listings(name).some((one) => one.exclusive));
    this.#contested.clear();
    for (const name of exclusive) this.#reviewService(name);
  }

  #instance({ clientId: instance }: Session, service: string): Instance {
    const { calendar, self } = this.context;
    return { service, cluster: self.cluster, instance, broker: self.identity, since: calendar.stamp() };
  }

  #objection(session: Session, login: Instance): string | undefined {
    const { directory } = this;
    const { service, cluster } = login;
    if (!session.permit.mayReceive(topicOf({ service }))) return `the rules do not let it read ${topicOf({ service })}`;
    return unlisted(directory, service, cluster) ?? outranked(directory, login, this.#rivals(service));
  }

  /** This broker's own come first: the directory may lag behind them, and is slow to read for a crowd. */
  *#rivals(service: string): Iterable<Instance> {
    const { identity } = this.context.self;
    for (const login of this.#byService.get(service)?.values() ?? []) if (login.state !== 'leaving') yield login;
    yield* this.directory.instances(service).filter(({ broker }) => broker !== identity);
  }

  /** The latest first, so that all but the oldest have their rival at hand. */
  #reviewService(service: string): void {
    for (const login of [...(this.#byService.get(service)?.values() ?? [])].reverse()) this.#review(login);
  }

  #review(login: Login): void {
    if (!this.#stands(login)) return;
    const { session, service, state } = login;
    login.objection = state === 'leaving' ? undefined : this.#objection(session, login);
    if (login.objection === undefined) return;
    this.#remove(login);
    this.#expel(session, service, login.objection, state === 'in');
  }

  /** One that has not been `admitted` yet learns from its SUBACK. Most clean sessions subscribe anew, and so learn too. */
  #expel(session: Session, service: string, text: string, admitted: boolean): void {
    noteDenial(this.context, session.name, `logging ${session.name} out: ${text}`);
    this.table.unsubscribe(session, topicOf({ service }));
    if (!admitted) return;
    this.notices.loggedOut(session, service, text);
    if (!session.durable) session.outlet?.close('logged-out');
  }

  #stands(login: Login): boolean {
    return this.get(login.service, login.instance) === login;
  }

  #withdraw(login: Login): void {
    if (login.state !== 'leaving') this.directory.setLogin(login.service, login.instance, undefined);
    login.state = 'leaving';
  }

  #remove(login: Login): void {
    if (!this.#stands(login)) return;
    this.#withdraw(login);
    this.#size--;
    takeOut(this.#byService, login.service, login.instance);
    takeOut(this.#bySession, login.session, login.service);
  }
}

function takeOut<Key>(maps: Map<Key, Map<string, Login>>, key: Key, name: string): void {
  maps.get(key)?.delete(name);
  if (maps.get(key)?.size === 0) maps.delete(key);
}
