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

  private constructor({ name, namespaces }: ConcreteName, mqttTopic: string) {
    this.name = name;
    this.namespaces = Object.freeze({ ...namespaces });
    this.mqttTopic = mqttTopic;
  }

  /** The topic of a WS-Topics concrete name, such as `plant/line1/temp` or `shop:orders/new`. */
  static fromName(name: string, namespaces: Namespaces = {}): Topic {
    return checked(name, () => new Topic({ name, namespaces }, toMqttTopic(name, namespaces)));
  }

  /** An MQTT topic, taken as it is. This reaches those that have no WS-Topics name, such as `/dev/aa:bb:cc`. */
  static fromMqtt(mqttTopic: string): Topic {
    return checked(mqttTopic, () => {
      checkMqttTopic(mqttTopic);
      return new Topic(fromMqttTopic(mqttTopic) ?? { name: mqttTopic, namespaces: {} }, mqttTopic);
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

export function asTopic(topic: Topic | string): Topic {
  return topic instanceof Topic ? topic : Topic.fromName(topic);
}

function checked(name: unknown, create: () => Topic): Topic {
  if (typeof name !== 'string') throw new InvalidDestinationError(`a topic's name is ${typeof name}: give a string`);
  try {
    return create();
  } catch (error) {
    throw error instanceof TopicNameError ? new InvalidDestinationError(error.message) : error;
  }
}
