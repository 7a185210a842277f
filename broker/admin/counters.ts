/** What has happened since the broker started. */
export class Counters {
  /** Messages that this broker's clients published. */
  published = 0;
  /** Publishes refused because a log was full or the disk failed. */
  refused = 0;
  /** Publishes, subscriptions and wills that the rules did not allow. */
  denied = 0;
  /** Messages sent to this broker's clients. */
  delivered = 0;
  /** Messages dropped at a limit: QoS 0 at a full queue, or too large for the client. */
  dropped = 0;
  /** Messages of other brokers that never came, and were given up on. */
  skipped = 0;
  /** Messages that were owed to brokers that stayed away for longer than their hold. */
  expired = 0;
  /** Messages whose own expiry came before their delivery. */
  outdated = 0;
  /** Messages that went back to their shared group, because a member or its broker was lost. */
  handedBack = 0;
  /** Messages that this broker's clients sent to services, and that no instance is known to have taken. */
  undelivered = 0;
  /** Messages that this broker read from its log because a receiver asked. */
  repaired = 0;
  /** Message copies on links between clusters. Those relayed, and those for repair, count as sent too. */
  copiesSent = 0;
  copiesReceived = 0;
  copiesRelayed = 0;
  copiesForRepair = 0;
  /** Subscriptions acknowledged before every reachable broker had confirmed them. */
  unconfirmedSubscriptions = 0;
  /** Messages given to a WS-Notification subscriber although its XPath filter reached no verdict on them. */
  unfiltered = 0;
  /** Messages that came back to this network by WS-Notification or a bridge, and were not published again. */
  looped = 0;
  /** Messages that this broker's bridges brought in, took out, and gave up because the other side would never take them. */
  bridgedIn = 0;
  bridgedOut = 0;
  unbridged = 0;
  /** Calls to WS-Notification consumers and publishers that failed, and were tried again. */
  failedCalls = 0;
  /** Sessions ended with messages owed to them. */
  sessionsLost = 0;
  /** To and from clients. */
  bytesReceived = 0;
  bytesSent = 0;
  malformedPackets = 0;
  resentDatagrams = 0;
  rejectedDatagrams = 0;
  rejectedLinks = 0;
}
