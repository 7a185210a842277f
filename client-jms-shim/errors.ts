import type { Failure, Undelivered } from '../topics/services.ts';

/** The base of every error that the library raises. Its message says what happened, to what, and what to do. */
export class SkerryError extends Error {
  override readonly name: string = 'SkerryError';
}

/** No address was given, and no broker was found on this host or its LANs. */
export class NoBrokerError extends SkerryError {
  override readonly name = 'NoBrokerError';
}

/** The broker cannot be reached, or the connection to it was lost. */
export class ConnectionError extends SkerryError {
  override readonly name: string = 'ConnectionError';
}

/** One side of a TLS connection did not accept the other's certificate. */
export class CertificateError extends ConnectionError {
  override readonly name = 'CertificateError';
}

/** The broker refused a connection, a subscription or a message. */
export class RefusedError extends SkerryError {
  override readonly name = 'RefusedError';
  /** The MQTT 5 reason code. */
  readonly reasonCode: number;

  constructor(message: string, reasonCode: number) {
    super(message);
    this.reasonCode = reasonCode;
  }
}

/** The broker is not Skerry's, and would ignore or misread what was asked for. */
export class UnsupportedError extends SkerryError {
  override readonly name = 'UnsupportedError';

  constructor(feature: string) {
    super(`the broker is not Skerry's, and has no ${feature}: connect to a Skerry broker, or do without`);
  }
}

/** The object is closed, or cannot do this in its present state. */
export class IllegalStateError extends SkerryError {
  override readonly name = 'IllegalStateError';
}

/** The name is not that of a topic, a set of topics or a subscription, or the topic cannot be used so. */
export class InvalidDestinationError extends SkerryError {
  override readonly name = 'InvalidDestinationError';
}

/** The text is not well-formed XML, or not the wsnt:Notify or wsnt:Subscribe that it should be. */
export class InvalidDocumentError extends SkerryError {
  override readonly name = 'InvalidDocumentError';
}

/** The selector breaks the grammar or a limit, or a consumer is asked to filter by XPath. */
export class InvalidSelectorError extends SkerryError {
  override readonly name = 'InvalidSelectorError';
}

/** The message cannot be sent, or read, in this form. */
export class MessageFormatError extends SkerryError {
  override readonly name = 'MessageFormatError';
}

/** A buffer has reached its limit in bytes. */
export class BufferFullError extends SkerryError {
  override readonly name = 'BufferFullError';
}

/** The consumer can be given no more until its session acknowledges or commits. */
export class WindowFullError extends SkerryError {
  override readonly name = 'WindowFullError';
}

/** Another connection has taken over the durable subscription, or has unsubscribed it, or has taken an instance's id. */
export class TakenOverError extends SkerryError {
  override readonly name = 'TakenOverError';
}

/** The broker no longer had a durable subscription. It has been made anew, without its backlog. */
export class SubscriptionLostError extends SkerryError {
  override readonly name = 'SubscriptionLostError';
}

/** A commit has failed: none of its sends is published, and what it received is delivered again. */
export class TransactionRolledBackError extends SkerryError {
  override readonly name = 'TransactionRolledBackError';
}

/** Nobody subscribes to the topic of a request, or nobody is online at a service's address. */
export class NoRespondersError extends SkerryError {
  override readonly name = 'NoRespondersError';
}

/** The broker took a message to a service, and has since told that no instance acknowledged it. */
export class UndeliveredError extends SkerryError {
  override readonly name = 'UndeliveredError';
  readonly reason: Failure;
  /** As `send` gave it. */
  readonly messageId: string | undefined;
  /** The topic of the instance that was chosen, if any was. */
  readonly address: string | undefined;

  constructor(message: string, { reason, messageId, address }: Undelivered) {
    super(message);
    this.reason = reason;
    this.messageId = messageId;
    this.address = address;
  }
}

/** The broker has ended a login, as it does for the second copy of an exclusive service. */
export class LoggedOutError extends SkerryError {
  override readonly name = 'LoggedOutError';
}

/** A conversation was refused, or has been aborted: by either end, or because one of them is gone. */
export class ConversationAbortedError extends SkerryError {
  override readonly name = 'ConversationAbortedError';
  /** What `abort` was given, or else what went wrong. */
  readonly reason: string;

  constructor(message: string, reason: string, options?: ErrorOptions) {
    super(message, options);
    this.reason = reason;
  }
}

/** A message listener threw. `cause` is what it threw. */
export class ListenerError extends SkerryError {
  override readonly name = 'ListenerError';
}

/** The broker, or a responder, did not answer in time. */
export class TimeoutError extends SkerryError {
  override readonly name = 'TimeoutError';
}
