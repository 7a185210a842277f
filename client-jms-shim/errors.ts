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

/** The object is closed, or cannot do this in its present state. */
export class IllegalStateError extends SkerryError {
  override readonly name = 'IllegalStateError';
}

/** The name is not that of one topic. */
export class InvalidDestinationError extends SkerryError {
  override readonly name = 'InvalidDestinationError';
}

/** The message cannot be sent, or read, in this form. */
export class MessageFormatError extends SkerryError {
  override readonly name = 'MessageFormatError';
}

/** A buffer has reached its limit in bytes. */
export class BufferFullError extends SkerryError {
  override readonly name = 'BufferFullError';
}

/** A message listener threw. `cause` is what it threw. */
export class ListenerError extends SkerryError {
  override readonly name = 'ListenerError';
}

/** The broker did not answer in time. */
export class TimeoutError extends SkerryError {
  override readonly name = 'TimeoutError';
}
