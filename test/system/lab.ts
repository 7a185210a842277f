// Hosts, LANs and a WAN made of network namespaces. Nothing is attached to the machine's own namespace.
//
//   host: lan0 10.77.N.x ── switch: bridge ── router: 10.77.N.1 ── the other sites, by unicast only
import { execFileSync, fork, spawnSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { existsSync } from 'node:fs';
import { delay, throttle } from './slow-paths.ts';

const PACKAGES = {
  ip: 'iproute2',
  nft: 'nftables',
  tcpdump: 'tcpdump',
  mosquitto_sub: 'mosquitto-clients',
  vde_switch: 'vde-switch',
  wirefilter: 'vde-wirefilter',
};
const CARRIER_TIMEOUT_MS = 5000;

// npm puts node_modules/.bin first on the path, and a dependency of ava has an unrelated `nft` there.
const systemPath = process.env.PATH.split(':').filter((directory) => !directory.includes('node_modules'));
const env = { ...process.env, PATH: systemPath.join(':') };

function checkMachine() {
  if (process.platform !== 'linux' || process.getuid() !== 0) {
    throw new Error('the system tests make network namespaces: run them as root, on Linux');
  }
  const missing = Object.entries(PACKAGES).filter(([program]) => spawnSync(program, ['--help'], { env }).error);
  if (missing.length > 0) {
    throw new Error(
      `the system tests lack programs: run "apt-get install ${missing.map(([, name]) => name).join(' ')}"`,
    );
  }
}

class Namespace {
  constructor(t, name) {
    this.namespace = `skerry-${name}-${randomBytes(4).toString('hex')}`;
    execFileSync('ip', ['netns', 'add', this.namespace]);
    t.teardown(() => execFileSync('ip', ['netns', 'delete', this.namespace]));
    // IPv6 chatters by itself, which would spoil the captures.
    if (existsSync('/proc/sys/net/ipv6')) this.setKernel('ipv6/conf/default/disable_ipv6', 1);
    this.ip('link set lo up');
  }

  /** Runs a short command here, and returns its output. */
  exec(argv, input = '') {
    return execFileSync('ip', ['netns', 'exec', this.namespace, ...argv], { input, env, encoding: 'utf8' });
  }

  ip(...commands) {
    execFileSync('ip', ['-netns', this.namespace, '-batch', '-'], { input: commands.join('\n') });
  }

  /** The kernel may take a second to notice a carrier, and until then programs do not see the interface. */
  awaitCarrier(device) {
    const deadlineMs = performance.now() + CARRIER_TIMEOUT_MS;
    while (!this.exec(['ip', '-brief', 'link', 'show', 'dev', device]).includes(' UP ')) {
      if (performance.now() > deadlineMs) throw new Error(`${device} in ${this.namespace} does not come up`);
    }
  }

  nft(script) {
    this.exec(['nft', '--file', '-'], script);
  }

  setKernel(setting, value) {
    this.exec(['tee', `/proc/sys/net/${setting}`], String(value));
  }

  /** `{ packets, bytes }` of a named counter in the nftables table `lab`. */
  counter(name) {
    const { nftables } = JSON.parse(this.exec(['nft', '--json', 'list', 'counter', 'ip', 'lab', name]));
    return nftables.find((item) => item.counter).counter;
  }
}

class Host extends Namespace {
  #dialer;
  #dials = new Map();
  #nextDialId = 0;

  constructor(t, site, address) {
    super(t, site.name);
    this.site = site;
    this.address = address;
    t.teardown(() => this.#dialer?.kill('SIGKILL'));
  }

  /** Brings lan0 up. With another address than before, it is as if DHCP had handed out a new one. */
  connect(address = this.address) {
    this.address = address;
    this.ip(
      'address flush dev lan0',
      `address add ${address}/24 dev lan0`,
      'link set lan0 up',
      `route replace default via ${this.site.gateway}`,
    );
    this.awaitCarrier('lan0');
  }

  /** Adds an interface that is up, and leads nowhere. */
  addInterface(name, address) {
    const peer = `peer${randomBytes(2).toString('hex')}`;
    this.ip(
      `link add ${name} type veth peer name ${peer}`,
      `address add ${address}/24 dev ${name}`,
      `link set ${peer} up`,
      `link set ${name} up`,
    );
    this.awaitCarrier(name);
  }

  /** Drops this share of the packets that arrive from the LAN, before reassembly. `counter('lost')` counts them. */
  losePackets(percent) {
    this.nft(`table ip lab {
      counter lost {}
      chain loss {
        type filter hook prerouting priority -500
        iifname lan0 numgen random mod 100 < ${percent} counter name lost drop
      }
    }`);
  }

  /** How many IP fragments this host has cut from packets that exceeded the MTU. */
  fragmentsMade() {
    return JSON.parse(this.exec(['nstat', '--ignore', '--noupdate', '--zeros', '--json'])).kernel.IpFragCreates;
  }

  /** Sends one UDP datagram from this host. */
  sendDatagram(address, port, bytes) {
    this.exec(['bash', '-c', `cat > /dev/udp/${address}/${port}`], bytes);
  }

  /** Opens a TCP connection from this host. The server must not be the first to speak. */
  dial(port, address = '127.0.0.1') {
    this.#dialer ??= fork(new URL('./dialer.js', import.meta.url), {
      execPath: 'ip',
      execArgv: ['netns', 'exec', this.namespace, process.execPath],
    }).on('message', ({ id, failure }, socket) => {
      const { resolve, reject } = this.#dials.get(id);
      this.#dials.delete(id);
      if (socket) resolve(socket);
      else reject(new Error(failure));
    });
    const id = this.#nextDialId++;
    this.#dialer.send({ id, host: address, port });
    return new Promise((resolve, reject) => this.#dials.set(id, { resolve, reject }));
  }
}

/** A LAN with an MTU of 1500. As a namespace it is the switch, whose interface `bridge0` sees all of the traffic. */
class Site extends Namespace {
  #t;
  #router;
  #uplink;
  #subnet;
  #lastHost = 10;

  constructor(t, router, name, number) {
    super(t, `${name}-switch`);
    this.#t = t;
    this.#router = router;
    this.#uplink = `site${number}`;
    this.#subnet = `10.77.${number}`;
    this.name = name;
    this.gateway = `${this.#subnet}.1`;
    this.ip('link add bridge0 type bridge mcast_snooping 0', 'link set bridge0 up');
    this.#plug('uplink', router, this.#uplink);
    router.ip(`address add ${this.gateway}/24 dev ${this.#uplink}`, `link set ${this.#uplink} up`);
  }

  /** A new host on this LAN. With `connected: false`, its lan0 is down until `connect()`. */
  host({ connected = true } = {}) {
    const host = new Host(this.#t, this, this.unusedAddress());
    this.#plug(`port${this.#lastHost}`, host, 'lan0');
    if (connected) host.connect();
    return host;
  }

  unusedAddress() {
    return `${this.#subnet}.${++this.#lastHost}`;
  }

  /** Silently drops everything between this site and the others. */
  cut() {
    this.#router.nft(`add element ip lab cut { ${this.#uplink} }`);
  }

  heal() {
    this.#router.nft(`delete element ip lab cut { ${this.#uplink} }`);
  }

  /** Delays each direction of the uplink, so that round trips to other sites take twice this. Call it once. */
  delay(delayMs) {
    delay(this.#t, this, 'uplink', delayMs);
  }

  /** Limits each direction of the uplink. */
  throttle(kbitPerS) {
    throttle(this, 'uplink', kbitPerS);
    throttle(this.#router, this.#uplink, kbitPerS);
  }

  #plug(port, other, otherName) {
    this.ip(
      `link add ${port} type veth peer name ${otherName} netns ${other.namespace}`,
      `link set ${port} master bridge0 up`,
    );
  }
}

/** Make the lab before starting processes in it: teardown runs in reverse, so they end before their namespaces. */
export function createLab(t) {
  checkMachine();
  const router = new Namespace(t, 'router');
  router.setKernel('ipv4/ip_forward', 1);
  router.nft(`table ip lab {
    set cut { type ifname; }
    counter wan {}
    chain wan {
      type filter hook forward priority 0
      iifname @cut drop
      oifname @cut drop
      counter name wan
    }
  }`);
  let sites = 0;
  return {
    router,
    site: (name) => new Site(t, router, name, ++sites),
    /** All that has crossed between sites so far. */
    wanBytes: () => router.counter('wan').bytes,
  };
}
