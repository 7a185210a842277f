// What Skerry adds to MQTT 5, so that any client can do what the library does. docs/jms-over-mqtt.md describes it.

/** The names of user properties, by the packet that carries them. A flag's value is `true`. */
export const Extension = {
  // CONNECT. Any of these is answered by `version` in CONNACK.
  /** A flag: the broker sends `MEMBERS_TOPIC` at QoS 0, after CONNACK and after each change. */
  members: 'skerry-members',
  /** A flag: a message that was delivered before comes with `Header.deliveryCount`. */
  deliveryCounts: 'skerry-delivery-counts',
  /** Any text that says what the session is for. A session that was begun with another is not resumed. */
  purpose: 'skerry-purpose',
  /** A flag, with Clean Start: this user's sessions with this client id and a purpose end in every cluster. */
  endEverywhere: 'skerry-end-everywhere',
  /** How the Correlation Data of the client's requests to services begins. Its answers then wait behind no backlog. */
  answers: 'skerry-answers',

  // CONNACK
  version: 'skerry-version',
  cluster: 'skerry-cluster',

  // SUBSCRIBE, for all of its filters. They are part of a shared group's identity.
  selector: 'skerry-selector',
  /** A topic expression in its canonical form, for one that the filters select too widely. */
  topics: 'skerry-topics',

  // PUBLISH. The broker takes off the first three.
  /** For a client that has several logins: the service that it sends as. */
  as: 'skerry-as',
  delayMs: 'skerry-delay-ms',
  /** Stands in for the Message Expiry Interval, and counts from the publish, not from the end of a delay. */
  ttlMs: 'skerry-ttl-ms',
  /** The types of the properties that are not strings, as in `count=long,urgent=boolean`. */
  types: 'skerry-types',
  /** On a message to a service, the topic that reaches its sender. Only the broker sets it. */
  sender: 'skerry-sender',
  /** On a message of an ordered topic, its number in the sequence. Only the broker sets it. */
  sequence: 'skerry-sequence',
  /** On a frame of a conversation, its kind. */
  frame: 'skerry-frame',

  // DISCONNECT
  /**
   * How often the application was given each unacknowledged message on this connection, by packet id, as in `7=1,8=3`.
   * Those left out were only buffered. Without the property, each counts as given once.
   */
  given: 'skerry-given',
} as const;

export const EXTENSION_PREFIX = 'skerry-';

/** The JMS headers that travel as user properties. Times are milliseconds since 1970, by the sender's clock. */
export const Header = {
  messageId: 'JMSMessageID',
  timestamp: 'JMSTimestamp',
  expiration: 'JMSExpiration',
  deliveryTime: 'JMSDeliveryTime',
  priority: 'JMSPriority',
  type: 'JMSType',
  /** Added by the broker, as the first user property. */
  deliveryCount: 'JMSXDeliveryCount',
} as const;

export const DEFAULT_PRIORITY = 4;

/** Its payload is a JSON list of URLs: the MQTT listeners of the cluster's brokers. */
export const MEMBERS_TOPIC = '$members';

/** Its payload is a run of MQTT 5 PUBLISH packets. They are published all or none, at the QoS of the whole. */
export const TRANSACTION_TOPIC = '$transaction';

/** Temporary topics are below this one. No filter with a wildcard reaches them, so only who knows a name can listen. */
export const TEMPORARY_ROOT = '$temp';

/** They are all published in one turn of the broker's event loop. */
export const MAX_TRANSACTION_MESSAGES = 10_000;
/** The most unacknowledged messages to a client, unless it asks for fewer. */
export const MAX_IN_FLIGHT = 4096;
/** The same for a member of a shared group. More would sit with a slow member while others are idle. */
export const MAX_LOANS = 256;
export const MAX_LOAN_BYTES = 4 * 2 ** 20;
