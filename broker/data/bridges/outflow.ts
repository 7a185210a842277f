import type { IPublishPacket } from 'mqtt-packet';
import { MalformedError } from '../../../wire/bytes.ts';
import { oncePerTurn } from '../../../wire/clock.ts';
import type { Message } from '../../message.ts';
import type { Letter, Mailbox } from '../mailbox.ts';
import { Reason } from '../mqtt/codes.ts';
import type { Expectation } from './echoes.ts';
import type { LineEnding } from './line.ts';
import { isPublishable } from './mapping.ts';
import { propertiesOf } from './packets.ts';
import type { Parts, Terms } from './parts.ts';
import { explainCode } from './reasons.ts';
import { Suspects } from './suspects.ts';

/** The most that is under way, and so the most that a broken connection can double. */
export const MAX_WINDOW = 256;
const WINDOW_BYTES = 2 ** 20;
const MAX_SUSPECT_BYTES = 64 * 2 ** 20;
const MAX_FATAL_TOPICS = 10_000;
const REFUSED_MS = 1000;

/** Faults of a message, as PUBACK or DISCONNECT names them. Sending it again would change nothing. */
const FAULTS: number[] = [
  Reason.notAuthorized,
  Reason.topicNameInvalid,
  Reason.packetTooLarge,
  Reason.payloadFormatInvalid,
  Reason.retainNotSupported,
  Reason.qosNotSupported,
];
/** These may be a message's fault, or the remote's. Any other reason is the remote's. */
const VAGUE: number[] = [Reason.failure, Reason.malformedPacket, Reason.protocolError, Reason.implementationSpecific];

/** Sends a bridge's queue to the remote. A message leaves the queue when the remote has it, or never will. */
export class Outflow {
  /** Why the remote takes nothing just now. */
  problem: string | undefined;
  /** Topics whose retained message the remote keeps failing on. Offered on each connection, it would end them all. */
  readonly fatal = new Set<string>();
  readonly pumpSoon: () => void;
  #terms: Terms | undefined;
  /** By the letters' packet ids. */
  readonly #flying = new Map<number, { letter: Letter; echo: Expectation | undefined }>();
  readonly #done: Letter[] = [];
  readonly #suspects = new Suspects();
  #suspectBytes = 0;
  #pausedUntilMs = 0;
  /** QoS 0 has gone out since the remote last answered, and may be what it fails on. */
  #unanswerable = false;

  constructor(
    private readonly parts: Parts,
    private readonly mailbox: () => Mailbox,
  ) {
    this.pumpSoon = oncePerTurn(parts.context.clock, () => this.#pump());
  }

  get inFlight(): number {
    return this.#flying.size;
  }

  /** All that is queued has been sent. */
  get caughtUp(): boolean {
    return this.#terms !== undefined && this.mailbox().owed <= this.#flying.size + this.#done.length;
  }

  open(terms: Terms): void {
    this.#terms = terms;
    this.#unanswerable = false;
    this.pumpSoon();
  }

  /** Nothing more is sent, and what is under way may finish. */
  halt(): void {
    this.#terms = undefined;
  }

  /** The connection is over. True if that has cost a message, so that the next may do better. */
  close(ending: LineEnding | undefined): boolean {
    const letters = Array.from(this.#flying.values(), ({ letter }) => letter);
    for (const { echo } of this.#flying.values()) this.parts.echoes.cancel(echo);
    this.#flying.clear();
    this.#terms = this.problem = undefined;
    const code = ending?.code ?? Reason.failure;
    const suspicious = ending?.abandoned === false && (FAULTS.includes(code) || VAGUE.includes(code));
    const alone = suspicious && letters.length === 1 && !this.#unanswerable;
    if (!alone) this.#suspects.add(suspicious ? letters : []);
    const why = `the remote disconnects on it${ending?.code ? ` (${explainCode(code)})` : ''}`;
    const cost = alone && this.#strike(letters[0] as Letter, FAULTS.includes(code), why);
    this.mailbox().settle(this.#done.splice(0));
    return cost;
  }

  /** QoS 0 does not wait. Nor does it disturb the trial of a suspect. */
  sendFleeting(message: Message): void {
    const terms = this.#terms;
    const trying = this.#suspects.any && this.#flying.size > 0;
    if (!terms || terms.line.remote.congested || trying) this.parts.context.counters.dropped++;
    else this.#send(terms, message, undefined);
  }

  #pump(): void {
    const { wheel } = this.parts.context;
    const mailbox = this.mailbox();
    mailbox.settle(this.#done.splice(0));
    const terms = this.#terms;
    if (!terms || wheel.nowMs < this.#pausedUntilMs) return;
    // Suspects must not keep the others from being read.
    const roomBytes = WINDOW_BYTES + this.#suspectBytes;
    const letters = mailbox.peek(this.#suspects.any ? MAX_WINDOW : terms.window, roomBytes);
    this.#suspects.keepOnly(letters);
    this.#suspectBytes = this.#suspects.any ? Math.min(this.#suspects.bytesAmong(letters), MAX_SUSPECT_BYTES) : 0;
    if (letters.length === 0) this.problem = undefined;
    const full = letters.length === MAX_WINDOW || roomBytes === WINDOW_BYTES + MAX_SUSPECT_BYTES;
    for (const letter of this.#suspects.any ? this.#trial(letters, full) : letters) {
      if (this.#flying.size >= terms.window || terms.line.remote.congested) break;
      if (!this.#flying.has(letter.packetId)) this.#send(terms, letter.message, letter);
    }
    if (this.#done.length > 0) this.pumpSoon();
  }

  #trial(letters: Letter[], full: boolean): Letter[] {
    if (this.#flying.size > 0) return [];
    const letter = this.#suspects.next(letters, full, this.parts.context.wheel.nowMs);
    if (!letter)
      this.problem ??= `the remote keeps failing on a message to ${JSON.stringify(letters[0]?.message.topic)}`;
    return letter ? [letter] : [];
  }

  #send(terms: Terms, message: Message, letter: Letter | undefined): void {
    const { context, crossings, echoes, giveUp, mapping } = this.parts;
    const packet = this.#packetOf(terms, message, letter ? terms.qos : 0);
    if (letter && !packet?.qos) this.#done.push(letter);
    if (!packet) return;
    const { line } = terms;
    const payload = packet.payload as Buffer;
    const awaited = packet.qos > 0 ? letter : undefined;
    line.publish(packet, message.bytes, (code) =>
      awaited ? this.#answered(awaited, code) : giveUp(message.topic, explainCode(code)),
    );
    const echo = mapping.returns(packet.topic) ? echoes.expect(line, packet.topic, payload, packet.qos > 0) : undefined;
    if (packet.retain) crossings.sent(packet.topic, payload);
    if (packet.retain && !awaited) crossings.doubt(packet.topic);
    if (awaited) this.#flying.set(awaited.packetId, { letter: awaited, echo });
    else {
      this.#unanswerable = true;
      context.counters.bridgedOut++;
    }
  }

  #packetOf({ line, retains }: Terms, message: Message, qos: 0 | 1): IPublishPacket | undefined {
    const { context, data, giveUp, mapping } = this.parts;
    const topic = mapping.outward(message.topic);
    // The policy may have changed while it was queued.
    if (topic === undefined || data.routing.isLocal(message.topic)) return undefined;
    if (mapping.isOvergrown(topic)) return void giveUp(message.topic, 'its topic grows in a loop; narrow the filters');
    if (!isPublishable(topic)) return void giveUp(message.topic, 'its topic is too long with the prefix');
    try {
      const properties = line.dialect === 'v5' ? propertiesOf(context, message) : undefined;
      const retain = message.retain && retains;
      // Without the flag, a deletion would be an empty message that nobody has published.
      if (message.retain && !retains && message.empty) return undefined;
      return { cmd: 'publish', topic, payload: message.payload, qos, retain, dup: false, properties };
    } catch (error) {
      if (!(error instanceof MalformedError)) throw error;
      return void giveUp(message.topic, error.message);
    }
  }

  #answered(letter: Letter, code: number): void {
    const { context, giveUp } = this.parts;
    this.#flying.delete(letter.packetId);
    this.#unanswerable = false;
    this.pumpSoon();
    if (code < Reason.failure) {
      context.counters.bridgedOut++;
      this.#suspects.taken(letter);
      this.#done.push(letter);
      if (!this.#suspects.any) this.problem = undefined;
    } else if (FAULTS.includes(code)) {
      giveUp(letter.message.topic, explainCode(code));
      this.#done.push(letter);
    } else {
      this.problem = `the remote refuses messages (${explainCode(code)})`;
      this.#pausedUntilMs = context.wheel.nowMs + REFUSED_MS;
      if (VAGUE.includes(code)) this.#strike(letter, false, `the remote keeps refusing it (${explainCode(code)})`);
      else this.#suspects.add([letter]);
    }
  }

  #strike(letter: Letter, accused: boolean, cause: string): boolean {
    const { context, giveUp } = this.parts;
    if (!this.#suspects.strike(letter, accused, context.wheel.nowMs)) return false;
    giveUp(letter.message.topic, cause);
    if (letter.message.retain && this.fatal.size < MAX_FATAL_TOPICS) this.fatal.add(letter.message.topic);
    this.#done.push(letter);
    this.problem = undefined;
    return true;
  }
}
