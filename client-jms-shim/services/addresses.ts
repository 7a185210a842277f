import { Extension } from '../../topics/extensions.ts';
import type { Address, Destination } from '../../topics/services.ts';
import {
  destinationOf,
  GUEST,
  isService,
  isServiceName,
  MAX_SERVICE_BYTES,
  SERVICE_ROOT,
  topicOf,
} from '../../topics/services.ts';
import { userProperty } from '../../topics/typed-properties.ts';
import { InvalidDestinationError } from '../errors.ts';
import type { Publication } from '../mqtt/publication.ts';
import { Topic } from '../topic.ts';

/** An address, such as a message's `sender`, or one that is written out, with or without `$service/`. */
export type Recipient = string | Destination;

const FORMS = 'NAME, NAME/., NAME/CLUSTER, NAME/CLUSTER/INSTANCE or NAME/*';

export function checkService(name: string): string {
  if (typeof name === 'string' && isServiceName(name)) return name;
  const rule = `give 1 to ${MAX_SERVICE_BYTES} bytes, without /, + or #, and not "${GUEST}"`;
  throw new InvalidDestinationError(`${JSON.stringify(name)} is not the name of a service: ${rule}`);
}

export function topicFor(to: Recipient): Topic {
  const topic = typeof to !== 'string' ? spell(to) : isService(to) ? to : `${SERVICE_ROOT}/${to}`;
  if (destinationOf(topic)) return Topic.fromMqtt(topic);
  throw new InvalidDestinationError(`${JSON.stringify(to)} is not the address of a service: give ${FORMS}`);
}

/** The topic that reaches a message's sender. */
export function senderTopicOf({ properties }: Publication): string {
  return userProperty(properties, Extension.sender) ?? '';
}

export function senderOf(publication: Publication): Address {
  const { service = GUEST, cluster = '', instance = '' } = destinationOf(senderTopicOf(publication)) ?? {};
  return { service, cluster, instance };
}

/** Empty for one that would be read as another address. */
function spell(to: Destination | undefined): string {
  if (typeof to?.service !== 'string' || `${to.service}${to.cluster}`.includes('/')) return '';
  if (to.instance === undefined) return topicOf(to);
  return typeof to.instance === 'string' && to.cluster !== undefined ? topicOf(to) : '';
}
