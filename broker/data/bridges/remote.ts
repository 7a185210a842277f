import type { IPublishPacket } from 'mqtt-packet';
import type { BridgeSettings } from './settings.ts';

// All that a bridge knows of the other broker, its remote, so that a simulator can stand in.

/** `private` is MQTT 3.1.1 with the bit by which Mosquitto's bridges ask not to get their own messages back. */
export type Dialect = 'v5' | 'private' | 'plain';

/** Its default client id starts with this. */
export const CLIENT_ID_PREFIX = 'skerry-bridge-';
/** A user property of CONNECT. A Skerry broker answers it with `BROKER_PROPERTY`, which is its identity. */
export const BRIDGE_PROPERTY = 'skerry-bridge';
export const BROKER_PROPERTY = 'skerry-broker';

/** What the remote says in CONNACK. Before MQTT 5 that is only the first. */
export interface Greeting {
  resumed: boolean;
  window?: number;
  maxQos?: number;
  retains?: boolean;
  keepAliveS?: number;
  broker?: string;
}

export interface Ending {
  reason: string;
  /** From its CONNACK or DISCONNECT. */
  code?: number;
}

export interface RemoteListener {
  /** There is a stream to it, with TLS and WebSocket if they were asked for. */
  reached(): void;
  greeted(greeting: Greeting): void;
  message(packet: IPublishPacket): void;
  ponged(): void;
  drained(): void;
  /** Not called after `close` or `abort`. Nothing is called after this. */
  ended(ending: Ending): void;
}

/** One connection. It resends nothing, and acknowledges nothing by itself. Answers are reason codes. */
export interface Remote {
  readonly bytesRead: number;
  readonly congested: boolean;
  subscribe(filter: string, qos: 0 | 1, answered: (code: number) => void): void;
  unsubscribe(filter: string, answered: () => void): void;
  /** QoS 0 is answered only if it cannot be sent. */
  publish(packet: IPublishPacket, answered: (code: number) => void): void;
  acknowledge(packetId: number): void;
  ping(): void;
  /** With DISCONNECT. */
  close(): void;
  /** What has not been sent yet never will be. */
  abort(): void;
}

export interface Hello {
  dialect: Dialect;
  clientId: string;
  maxPacketBytes: number;
}

/** A bridge as it is configured, and the way to its remote. */
export interface Plan extends BridgeSettings {
  /** Brokers that give a remote the same name mean the same one. */
  remoteName: string;
  /** The listener is not called before this returns. */
  dial(hello: Hello, listener: RemoteListener): Remote;
}
