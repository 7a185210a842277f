import { isTooDeep } from '../topics/filters.ts';
import { isOrdered } from '../topics/ordered.ts';
import { isService } from '../topics/services.ts';
import {
  type ConcreteName,
  checkMqttTopic,
  fromMqttTopic,
  type Namespaces,
  TopicNameError,
  toMqttTopic,
} from '../topics/ws-topics.ts';
import { InvalidDestinationError } from './errors.ts';

export type { Namespaces };

/** One topic. It belongs to no connection, and may be used with any. */
export class Topic {
  /** The WS-Topics name, with the prefixes of `namespaces`. For an MQTT topic that has no such name, that topic. */
  readonly name: string;
  readonly namespaces: Namespaces;
  /** What plain MQTT clients call this topic. */
  readonly mqttTopic: string;

  protected constructor(mqttTopic: string, concreteName = nameOf(mqttTopic)) {
    this.name = concreteName?.name ?? mqttTopic;
    this.namespaces = Object.freeze({ ...concreteName?.namespaces });
    this.mqttTopic = mqttTopic;
  }

  /** The topic of a WS-Topics concrete name, such as `plant/line1/temp` or `shop:orders/new`. */
  static fromName(name: string, namespaces: Namespaces = {}): Topic {
    return readName(name, () => new Topic(checkDepth(toMqttTopic(name, namespaces)), { name, namespaces }));
  }

  /** An MQTT topic, taken as it is. This reaches those that have no WS-Topics name, such as `/dev/aa:bb:cc`. */
  static fromMqtt(mqttTopic: string): Topic {
    return readName(mqttTopic, () => {
      checkMqttTopic(mqttTopic);
      return new Topic(checkDepth(mqttTopic));
    });
  }

  /** Prefixes do not count: only the URIs that they stand for. */
  equals(other: Topic): boolean {
    return this.mqttTopic === other.mqttTopic;
  }

  toString(): string {
    return this.name;
  }
}

/** A topic that a message came with. It is not checked, since a broker passes some that the library would not make. */
export class ArrivedTopic extends Topic {
  static of(mqttTopic: string): Topic {
    return new Topic(mqttTopic);
  }
}

/** A string is a WS-Topics name, or the address of a service. */
export function asTopic(topic: Topic | string): Topic {
  if (topic instanceof Topic) return topic;
  return typeof topic === 'string' && isService(topic) ? Topic.fromMqtt(topic) : Topic.fromName(topic);
}

/** No other name begins with `$`, and to find that out by trying would cost an exception for each message. */
function nameOf(mqttTopic: string): ConcreteName | undefined {
  return isOrdered(mqttTopic) || !mqttTopic.startsWith('$') ? fromMqttTopic(mqttTopic) : undefined;
}

/** Gives the faults of a name the library's own type. */
export function readName<T>(name: unknown, read: () => T): T {
  if (typeof name !== 'string') throw new InvalidDestinationError(`a topic's name is ${typeof name}: give a string`);
  try {
    return read();
  } catch (error) {
    throw error instanceof TopicNameError ? new InvalidDestinationError(error.message) : error;
  }
}

/** At QoS 0, a broker can refuse such a topic only by closing the connection. */
function checkDepth(mqttTopic: string): string {
  if (isTooDeep(mqttTopic)) throw new TopicNameError(mqttTopic, 'has too many levels: shorten it');
  return mqttTopic;
}
