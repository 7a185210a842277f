/** Step n leads from format version n to n + 1. A released step never changes. */
export const MIGRATIONS = [
  `CREATE TABLE facts (name TEXT PRIMARY KEY, value ANY NOT NULL) STRICT, WITHOUT ROWID;

   -- Persistent sessions, mailboxes and the queues of shared groups and bridges. Their progress through the queue is JSON.
   CREATE TABLE sessions (
     session   INTEGER PRIMARY KEY,
     kind      TEXT NOT NULL,
     client_id TEXT NOT NULL,
     user      TEXT,
     purpose   TEXT,
     stamp     INTEGER NOT NULL,
     expiry_s  INTEGER NOT NULL,
     left_at_s INTEGER,
     progress  TEXT NOT NULL
   ) STRICT;

   -- A row is a batch of a session's messages, which are numbered from 1. Expedited ones are under its negative.
   CREATE TABLE queues (
     session  INTEGER NOT NULL,
     first    INTEGER NOT NULL,
     last     INTEGER NOT NULL,
     end_byte INTEGER NOT NULL,
     messages BLOB,
     shared   INTEGER,
     UNIQUE (session, last)
   ) STRICT;

   -- A large message for many sessions. It stands in for the messages of their rows, and stays while any names it.
   CREATE TABLE shared_pages (page INTEGER PRIMARY KEY, messages BLOB NOT NULL) STRICT;

   CREATE INDEX queues_by_page ON queues (shared) WHERE shared IS NOT NULL;

   CREATE TRIGGER free_page AFTER DELETE ON queues
   WHEN old.shared IS NOT NULL AND NOT EXISTS (SELECT 1 FROM queues WHERE shared = old.shared)
   BEGIN DELETE FROM shared_pages WHERE page = old.shared; END;

   CREATE TABLE clients_table (
     session      INTEGER NOT NULL,
     filter       TEXT NOT NULL,
     client_id    TEXT NOT NULL,
     qos          INTEGER NOT NULL,
     no_local     INTEGER NOT NULL,
     keeps_retain INTEGER NOT NULL,
     replays      INTEGER NOT NULL,
     identifier   INTEGER NOT NULL,
     criteria     TEXT NOT NULL,
     PRIMARY KEY (session, filter)
   ) STRICT, WITHOUT ROWID;

   -- The subscriptions, pull points and registrations of the WS-Notification door. Their state is JSON.
   CREATE TABLE wsn_resources (kind TEXT NOT NULL, id TEXT NOT NULL, state TEXT NOT NULL, PRIMARY KEY (kind, id)) STRICT;

   -- Messages that are to be published later.
   CREATE TABLE delayed (number INTEGER PRIMARY KEY, due_ms INTEGER NOT NULL, client_id TEXT, message BLOB NOT NULL) STRICT;

   CREATE INDEX delayed_by_time ON delayed (due_ms);

   -- The records of other brokers and clusters. Their filters are in the two tables below.
   CREATE TABLE records (
     record    TEXT PRIMARY KEY,
     version   INTEGER NOT NULL,
     checksum  INTEGER NOT NULL,
     header    TEXT NOT NULL,
     forgotten INTEGER NOT NULL,
     left_at_s INTEGER
   ) STRICT, WITHOUT ROWID;

   CREATE TABLE brokers_table (
     record TEXT NOT NULL,
     filter TEXT NOT NULL,
     broker TEXT NOT NULL,
     qos    INTEGER NOT NULL,
     hold_s INTEGER NOT NULL,
     PRIMARY KEY (record, filter)
   ) STRICT, WITHOUT ROWID;

   CREATE TABLE groups_table (
     record  TEXT NOT NULL,
     filter  TEXT NOT NULL,
     cluster TEXT NOT NULL,
     qos     INTEGER NOT NULL,
     hold_s  INTEGER NOT NULL,
     PRIMARY KEY (record, filter)
   ) STRICT, WITHOUT ROWID;

   -- The origin's log. An entry is a parcel, and stays for as long as a debt names it.
   CREATE TABLE log (entry INTEGER PRIMARY KEY, parcel BLOB NOT NULL) STRICT;

   CREATE TABLE debts (
     cluster TEXT NOT NULL,
     stream  TEXT NOT NULL,
     last    INTEGER NOT NULL,
     first   INTEGER NOT NULL,
     bytes   INTEGER NOT NULL,
     entry   INTEGER NOT NULL,
     PRIMARY KEY (cluster, stream, last)
   ) STRICT, WITHOUT ROWID;

   CREATE INDEX debts_by_entry ON debts (entry);

   CREATE TRIGGER free_entry AFTER DELETE ON debts WHEN NOT EXISTS (SELECT 1 FROM debts WHERE entry = old.entry)
   BEGIN DELETE FROM log WHERE entry = old.entry; END;

   -- Brokers that messages are no longer held for, and that have yet to be told.
   CREATE TABLE lapses (
     broker  TEXT PRIMARY KEY,
     cluster TEXT NOT NULL,
     hold_s  INTEGER NOT NULL,
     general INTEGER NOT NULL
   ) STRICT;

   -- The filters of others that this broker's QoS 1 and 2 messages have matched.
   CREATE TABLE matched (cluster TEXT NOT NULL, filter TEXT NOT NULL, PRIMARY KEY (cluster, filter)) STRICT, WITHOUT ROWID;

   -- Topics whose subscribers have had a late older retained message, and must be given the newest again.
   CREATE TABLE restatements (topic TEXT PRIMARY KEY) STRICT, WITHOUT ROWID;

   -- The part of a stream whose picks a broker may not have stored: those for one bridge, for services, or else for shared groups.
   CREATE TABLE lots (
     cluster TEXT NOT NULL,
     stream  TEXT NOT NULL,
     broker  TEXT NOT NULL,
     party   TEXT NOT NULL,
     settled INTEGER NOT NULL,
     last    INTEGER NOT NULL,
     UNIQUE (cluster, stream, broker, party)
   ) STRICT;

   -- How far this broker has come in the streams of others.
   CREATE TABLE cursors (
     stream  TEXT PRIMARY KEY,
     origin  TEXT NOT NULL,
     cluster TEXT NOT NULL,
     cursor  INTEGER NOT NULL
   ) STRICT;

   -- Batches of ordered messages that were published here, until they come back in the sequence. Senders are JSON.
   CREATE TABLE outbox (
     row      INTEGER PRIMARY KEY,
     ticket   TEXT NOT NULL,
     count    INTEGER NOT NULL,
     senders  TEXT NOT NULL,
     messages BLOB NOT NULL
   ) STRICT;

   -- This broker's part of the sequence. The fact of the same name says how much of it is committed.
   CREATE TABLE sequence (
     last     INTEGER PRIMARY KEY,
     first    INTEGER NOT NULL,
     ticket   TEXT NOT NULL,
     stamp    INTEGER NOT NULL,
     skew_ms  INTEGER NOT NULL,
     messages BLOB NOT NULL
   ) STRICT;

   -- Retained messages, wills, the holders of sessions, users and rules.
   CREATE TABLE ledger (
     kind       TEXT NOT NULL,
     key        TEXT NOT NULL,
     stamp      INTEGER NOT NULL,
     expires_ms INTEGER NOT NULL,
     author     TEXT NOT NULL,
     number     INTEGER NOT NULL,
     value      BLOB NOT NULL,
     UNIQUE (kind, key)
   ) STRICT;

   CREATE INDEX ledger_by_author ON ledger (author, number) WHERE author <> '';

   CREATE INDEX ledger_by_expiry ON ledger (kind, expires_ms) WHERE expires_ms > 0;

   -- How far this broker has each author's entries.
   CREATE TABLE authors (
     author TEXT PRIMARY KEY,
     scope  TEXT NOT NULL,
     number INTEGER NOT NULL,
     stamp  INTEGER NOT NULL
   ) STRICT, WITHOUT ROWID;`,
];
