import { streamPair } from './streams.ts';

const DIAL_MS = 10_000;
const SYN_RETRIES_MS = [0, 1000, 3000, 7000];
const PACKET_BYTES = 1400;

/** From its first write that fills a packet, nothing more gets through. */
function choke(end) {
  const write = end.write.bind(end);
  let stuck = false;
  end.write = (bytes) => {
    stuck ||= bytes.length > PACKET_BYTES;
    return stuck || write(bytes);
  };
}

/** The LANs, and the WAN between them. A host has a `name`, a `lan`, and while it runs a `process` and a `listener`. */
export class Internet {
  hosts = new Map();
  /** Each says of two hosts, and the address that was dialled, whether what the first sends to the second is dropped. */
  cuts = new Set();
  /** The same, for multicast alone. */
  multicastCuts = new Set();
  /** The hosts that drop the datagrams which are sent to them alone. */
  deaf = new Set();
  /** Each says of an address that its connections hang at the first write that fills a packet, as with a wrong MTU. */
  blackHoles = new Set();
  /** Each says of a dial what a cut says. They leave a connection alone once it is made, as a NAT does. */
  firewalls = new Set();
  /** Called with both hosts, the count and the dialled address for all bytes that arrive over the WAN. */
  tap = undefined;
  /** While set, it is told of every datagram and every write to a link. */
  meter = undefined;
  lan = { loss: 0, duplication: 0, jitterMs: 0.1 };
  /** `speedOf(from, to, address)` may give each path a speed of its own, and `delayOf` a delay. */
  wan = { delayMs: 10, jitterMs: 2, bytesPerMs: Number.POSITIVE_INFINITY };
  wanBytes = 0;
  largestDatagramBytes = 0;
  /** By cluster, the hosts that have ever run in it. */
  #groups = new Map();

  constructor(
    private readonly timeline,
    private readonly random,
  ) {}

  get restricted() {
    return this.cuts.size + this.firewalls.size > 0;
  }

  /** Gives the function that heals it. */
  cut(drops) {
    this.cuts.add(drops);
    return () => this.cuts.delete(drops);
  }

  cutMulticast(drops = () => true) {
    this.multicastCuts.add(drops);
    return () => this.multicastCuts.delete(drops);
  }

  /** Gives the function that takes it down. */
  firewall(drops) {
    this.firewalls.add(drops);
    return () => this.firewalls.delete(drops);
  }

  open(from, to, address = undefined) {
    for (const drops of this.cuts) if (drops(from, to, address)) return false;
    return from.powered && to.powered;
  }

  /** The network as one run of a program on a host has it. */
  attach(host, incarnation) {
    const address = `${host.name}:7701`;
    const location = { address, lan: address, maxDatagramBytes: 1320 };
    const send = (payload, to) => this.#datagram(host, to, incarnation, payload);
    const group = (this.#groups.get(host.cluster) ?? new Set()).add(host);
    this.#groups.set(host.cluster, group);
    return {
      get location() {
        return host.plugged ? location : undefined;
      },
      listen: (listener) => Object.assign(host, { listener }),
      unicast: (payload, lan) => {
        this.meter?.datagramSent(host, payload);
        const to = this.#find(lan);
        if (!this.deaf.has(to)) send(payload, to);
      },
      multicast: (payload) => {
        this.meter?.datagramSent(host, payload);
        for (const other of group)
          if (![...this.multicastCuts].some((drops) => drops(host, other))) send(payload, other);
      },
      dial: (to, outcome) => this.#dial(host, to, outcome),
    };
  }

  /** A host's other addresses have a suffix, as in a1.lte:7701. */
  #find(address) {
    return this.hosts.get(address.split(/[.:]/)[0]);
  }

  #datagram(from, to, sender, payload) {
    const { loss, duplication, jitterMs } = this.lan;
    this.largestDatagramBytes = Math.max(this.largestDatagramBytes, payload.length);
    if (to === from || to?.cluster !== from.cluster || to.lan !== from.lan || !this.open(from, to)) return;
    for (let copies = this.random.chance(duplication) ? 2 : 1; copies > 0; copies--) {
      if (this.random.chance(loss)) continue;
      this.meter?.datagramReceived(to, payload);
      this.timeline.after(0.1 + this.random.between(0, jitterMs), () =>
        to.process?.run(() => to.listener?.datagram?.(sender, payload, `${from.name}:7701`)),
      );
    }
  }

  #path(from, to, address) {
    const local = from.lan === to.lan;
    const { wan } = this;
    return {
      delayMs: () =>
        local ? 0.2 : (wan.delayOf?.(from, to, address) ?? wan.delayMs) + this.random.between(0, wan.jitterMs),
      open: () => this.open(from, to, address),
      get bytesPerMs() {
        return local ? Number.POSITIVE_INFINITY : (wan.speedOf?.(from, to, address) ?? wan.bytesPerMs);
      },
      written: (bytes) => this.meter?.wrote(from, to, bytes),
      carried: (bytes) => {
        if (local) return;
        this.wanBytes += bytes;
        this.tap?.(from, to, bytes, address);
      },
    };
  }

  #dial(from, address, outcome) {
    const { process } = from;
    const to = this.#find(address);
    const path = this.#path(from, to, address);
    const passes = () =>
      this.open(from, to, address) &&
      this.open(to, from, address) &&
      ![...this.firewalls].some((drops) => drops(from, to, address));
    let state = 'calling';
    const finish = (action) =>
      process.run(() => {
        if (state === 'over') return;
        state = 'over';
        action();
      });
    const handshake = () => {
      const answering = to.process;
      if (!answering) return finish(() => outcome.failed('ECONNREFUSED'));
      answering.run(() =>
        finish(() => {
          if (!answering.alive) return outcome.failed('ECONNRESET');
          const [near, far] = streamPair(
            this.timeline,
            { process, path },
            { process: answering, path: this.#path(to, from, address) },
          );
          if ([...this.blackHoles].some((swallows) => swallows(address))) for (const end of [near, far]) choke(end);
          from.own(near);
          to.own(far);
          answering.run(() => to.listener.accepted(far));
          outcome.connected(near);
        }),
      );
    };
    for (const atMs of SYN_RETRIES_MS) {
      process.after(atMs, () => {
        if (state !== 'calling' || !passes()) return;
        state = 'shaking hands';
        this.timeline.after(4 * path.delayMs(), handshake);
      });
    }
    process.after(DIAL_MS, () => finish(() => outcome.failed('no answer')));
    return () => {
      state = 'over';
    };
  }
}
