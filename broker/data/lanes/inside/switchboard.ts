import { TopicNames } from '../../../../topics/topic-names.ts';
import { type ByteReader, MalformedError } from '../../../../wire/bytes.ts';
import type { Clock } from '../../../../wire/clock.ts';
import { ignore } from '../../../../wire/ignore.ts';
import type { Stream } from '../../../../wire/net/network.ts';
import { Counters } from '../../../admin/counters.ts';
import { TICK_MS, TimingWheel } from '../../../heartbeat/timing-wheel.ts';
import { Message } from '../../../message.ts';
import { ClientSocket } from '../../mqtt/client-socket.ts';
import { type LineContext, SocketLine } from '../../mqtt/socket-line.ts';
import { Turnstile } from '../../mqtt/turnstile.ts';
import { LaneLink } from '../lane-link.ts';
import { type Beat, Down, type Opening, readBytes, TALLIES, type Tallies, Up } from '../records.ts';
import { Courier } from './courier.ts';
import { Reporter } from './reporter.ts';

type Usage = () => Pick<Beat, 'cpuMs' | 'memoryBytes'>;

const UNATTENDED = { read: ignore, drained: ignore, closed: ignore };

/** All that runs in a lane's thread. It keeps the lines, and does with them what the main thread says. */
export class Switchboard {
  readonly #context: LineContext;
  readonly #link: LaneLink;
  readonly #turnstile: Turnstile;
  readonly #reporters = new Map<number, Reporter>();
  readonly #courier: Courier;
  /** Those that have been handed over, until their lines are opened. */
  readonly #arrivals = new Map<number, ClientSocket>();
  #sockets = 0;
  #revoked = 0;
  /** How far the broker's calendar is ahead of this clock, at the least. */
  #calendarLeadMs = Number.NEGATIVE_INFINITY;
  /** That of the sends that follow. Undefined if it could not be read. */
  #message: Message | undefined;

  constructor(
    private readonly clock: Clock,
    stream: Stream,
    private readonly usage: Usage,
  ) {
    const leadMs = (): number => this.#calendarLeadMs;
    const calendar = {
      get nowMs() {
        return Math.floor(clock.nowMs() + leadMs());
      },
    };
    this.#context = { clock, calendar, wheel: new TimingWheel(), counters: new Counters(), topics: new TopicNames() };
    this.#turnstile = new Turnstile(clock);
    this.#link = new LaneLink(clock, stream, {
      record: (kind, number, reader) => this.#record(kind, number, reader),
      flushing: () => this.#courier.flush(),
    });
    this.#courier = new Courier(this.#context, this.#link, this.#reporters);
    stream.on('data', (bytes) => this.#link.receive(bytes));
    clock.every(TICK_MS, () => {
      this.#context.wheel.tick();
      this.#courier.tick();
      this.#beat();
    });
    this.#beat();
  }

  arrived(line: number, stream: Stream): void {
    this.#arrivals.set(line, this.#socketOf(stream));
    this.#link.records.begin(Up.arrived, line);
  }

  #socketOf(stream: Stream): ClientSocket {
    this.#sockets++;
    stream.pause();
    stream.on('close', () => this.#sockets--);
    return new ClientSocket(this.#context, this.#turnstile, stream, UNATTENDED);
  }

  #record(kind: number, number: number, reader: ByteReader): void {
    if (kind === Down.message) this.#read(reader);
    else if (kind === Down.open) this.#open(number, JSON.parse(reader.text()), readBytes(reader));
    else if (kind === Down.echo) this.#echoed(number, reader.varint());
    else if (kind === Down.revoke) this.#revoke(number);
    else if (kind === Down.pipe) this.#link.readPipe(reader);
    else if (kind === Down.end) this.#end(number);
    else this.#forLine(kind, this.#reporters.get(number), reader);
  }

  /** The line may have ended since this was written. */
  #forLine(kind: number, reporter: Reporter | undefined, reader: ByteReader): void {
    if (kind === Down.send) {
      const flags = reader.byte();
      const packetId = reader.uint16();
      if (this.#message) reporter?.send(this.#message, flags, packetId);
    } else if (kind === Down.packets) {
      const packets = readBytes(reader);
      reporter?.line.now.bytes(packets);
    } else if (kind === Down.receipt) {
      const bytes = reader.varint();
      reporter?.receipted(bytes);
    } else if (kind === Down.shortCut) this.#courier.learn(reporter, reader);
  }

  #end(number: number): void {
    this.#arrivals.get(number)?.end();
    this.#arrivals.delete(number);
    this.#reporters.get(number)?.line.end();
    this.#reporters.delete(number);
  }

  #read(reader: ByteReader): void {
    const message = this.#message ?? new Message();
    try {
      this.#message = message.read(reader.buffer, reader.offset, this.#context.topics);
    } catch (error) {
      if (!(error instanceof MalformedError)) throw error;
      this.#message = undefined;
    }
    reader.offset = message.end;
  }

  #open(number: number, { terms, limits, piped, thread, calendarMs }: Opening, rest: Buffer): void {
    const socket = piped ? this.#socketOf(this.#link.openPipe(Up.pipe, number)) : this.#arrivals.get(number);
    this.#arrivals.delete(number);
    this.#courier.thread = thread;
    this.#setCalendar(calendarMs);
    socket?.splitter.push(rest);
    terms.maxPacketBytes ??= Number.POSITIVE_INFINITY;
    const line = new SocketLine(this.#context, socket as ClientSocket, terms, limits);
    const reporter = new Reporter(number, line, this.#link, this.#courier);
    this.#reporters.set(number, reporter);
    line.open(reporter, () => line.resume());
  }

  #setCalendar(calendarMs: number): void {
    this.#calendarLeadMs = Math.max(this.#calendarLeadMs, calendarMs - this.clock.nowMs());
  }

  #echoed(atMs: number, calendarMs: number): void {
    this.#courier.leasedAtMs = atMs;
    this.#setCalendar(calendarMs);
  }

  #revoke(number: number): void {
    this.#revoked = number;
    this.#courier.forget();
    this.#beat();
  }

  #beat(): void {
    const { counters } = this.#context;
    const tallies = Object.fromEntries(TALLIES.map((tally) => [tally, counters[tally]])) as Tallies;
    for (const tally of TALLIES) counters[tally] = 0;
    const beat = { atMs: Math.floor(this.clock.nowMs()), revoked: this.#revoked, sockets: this.#sockets, tallies };
    this.#courier.flush();
    this.#link.records.begin(Up.beat, 0).text(JSON.stringify({ ...beat, ...this.usage() } satisfies Beat));
  }
}
