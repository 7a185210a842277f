import { asRefusal, Refusal } from '../../wire/http/api.ts';
import type { Outcome, Query } from '../../wire/manager-protocol.ts';
import { EVERYTHING } from '../access/client-permit.ts';
import { basicCredentials, DENIALS } from '../access/http-guard.ts';
import type { Denial, Login } from '../access/permit.ts';
import type { Broker } from '../broker.ts';
import { VIEWS } from './pages.ts';
import { servicesOf } from './services.ts';

/** On a broker's own port, users may list services too, so that is no view. Here all visitors are administrators. */
const PAGES = new Map(VIEWS).set('/api/services', (broker) => servicesOf(broker, EVERYTHING));

/** Answers a visitor of the manager's dashboard, by the rules of this broker's own. */
export async function answerQuery(broker: Broker, { page, visitor }: Query): Promise<Outcome> {
  try {
    await admit(broker, visitor);
    return { code: 200, body: page ? await read(broker, page) : {} };
  } catch (error) {
    const { code, message } = asRefusal(error);
    return { code, body: { error: message } };
  }
}

async function admit({ access }: Broker, { address, onLoopback, authorization }: Query['visitor']): Promise<void> {
  if (onLoopback && !access.hasUsers) return;
  const given = basicCredentials(authorization);
  const outcome = given
    ? await new Promise<Login | Denial>((resolve) => access.login({ address, local: false, ...given }, resolve))
    : 'not-authorized';
  if (typeof outcome === 'string') throw new Refusal(DENIALS[outcome].code, DENIALS[outcome].message);
  if (!access.isAdmin(outcome)) throw new Refusal(403, 'this needs an administrator');
}

function read(broker: Broker, { path, parameters }: NonNullable<Query['page']>): object | Promise<object> {
  const view = PAGES.get(path);
  if (!view) throw new Refusal(404, 'no such page');
  return view(broker, new URLSearchParams(parameters));
}
