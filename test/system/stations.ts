// Twelve stations and a control centre, each a network namespace behind a delayed uplink.
//
//   station-1 to station-9 ── VPN ──┐          the VPN carries traffic to and from the centre, and no other
//   cloud, without multicast ─ VPN ─┼─ centre: two brokers, the manager, an old Mosquitto
//   dual ───────────────────── VPN ─┘    │
//   dual's modem, and lte ── NAT ── the centre's public address, and a cloud MQTT service
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { stringify } from 'smol-toml';
import { createNetwork, untilFormed } from '../support/processes.ts';
import { createLab } from './lab.ts';
import { startMosquitto } from './mosquitto-server.ts';
import { delay } from './slow-paths.ts';

export const PUBLIC = '198.51.100.1';
const MODEM = { address: '100.64.0.2', gateway: '100.64.0.1' };
const VPN_DELAY_MS = 10;
const LTE_DELAY_MS = 30;

export async function startStations(t) {
  const lab = createLab(t);
  const names = [
    'centre',
    'lte',
    'internet',
    'cloud',
    'dual',
    ...Array.from({ length: 9 }, (_, n) => `station-${n + 1}`),
  ];
  const sites = Object.fromEntries(names.map((name) => [name, lab.site(name)]));
  const hosts = Object.fromEntries(names.map((name) => [name, sites[name].host()]));
  const more = { centre: sites.centre.host(), cloud: sites.cloud.host(), office: sites.centre.host() };
  wire(t, lab.router, sites, hosts, more);

  const network = await createNetwork(t);
  const start = (name, cluster, host, settings) => {
    const config = join(network.directory, `${name}.toml`);
    writeFileSync(config, stringify(settings));
    return network.broker(name, { cluster, host, config });
  };
  const mosquitto = async (name, host, ...lines) => {
    const { mqttPort } = await startMosquitto(t, host, lines);
    return { name, host, mqttPort };
  };

  const service = await mosquitto('service', hosts.internet, 'listener 1883', 'allow_anonymous true');
  const { address: manager } = await network.manager({ host: more.office });
  const bridges = [
    { name: 'service', url: `mqtt://${service.host.address}`, out: ['numbers/#'], remote_prefix: 'plant/' },
  ];
  const centre = (name, host, port) =>
    start(name, 'centre', host, { advertise: [`${host.address}:7701`, `${PUBLIC}:${port}`], bridges });
  const first = await centre('centre1', hosts.centre, 17701);
  const second = await start('centre2', 'centre', more.centre, {
    advertise: [`${more.centre.address}:7701`, `${PUBLIC}:17702`],
    mqtt_address: '0.0.0.0',
    allow_anonymous: true,
    bridges,
  });
  const own = { lte: { manager: `${PUBLIC}:7700`, leaf: true }, cloud: { peer: [`${more.cloud.address}:7701`] } };
  const stations = await Promise.all(
    names
      .filter((name) => name !== 'centre' && name !== 'internet')
      .map((name) => start(name, name, hosts[name], { manager, local: ['plc/#'], ...own[name] })),
  );
  const cloudMember = await start('cloud2', 'cloud', more.cloud, { representative: false });
  const brokers = [first, second, cloudMember, ...stations];
  await untilFormed(brokers, 40_000);

  const old = await mosquitto(
    'old',
    more.office,
    'connection skerry',
    `address ${more.centre.address}`,
    'topic # both 1',
  );
  return { sites, brokers, named: Object.fromEntries(brokers.map((broker) => [broker.name, broker])), old, service };
}

function wire(t, router, sites, hosts, more) {
  router.ip(
    `link add modem type veth peer name wwan0 netns ${hosts.dual.namespace}`,
    `address add ${MODEM.gateway}/24 dev modem`,
    'link set modem up',
  );
  hosts.dual.ip(
    `address add ${MODEM.address}/24 dev wwan0`,
    'link set wwan0 up',
    `route add ${PUBLIC} via ${MODEM.gateway}`,
  );
  delay(t, hosts.dual, 'wwan0', LTE_DELAY_MS);
  sites.lte.delay(LTE_DELAY_MS);
  sites.lte.throttle(2000);
  for (const name of ['cloud', 'dual', 'station-1']) sites[name].delay(VPN_DELAY_MS);
  sites.cloud.nft(`table bridge lab {
    chain subnet { type filter hook forward priority 0; ip daddr 224.0.0.0/4 drop; }
  }`);

  const subnet = ({ gateway }) => gateway.replace(/1$/, '0/24');
  const mobile = `{ ${subnet(sites.lte)}, ${MODEM.address} }`;
  router.nft(`table ip picture {
    chain forwards {
      type nat hook prerouting priority dstnat
      ip daddr ${PUBLIC} tcp dport 7700 dnat to ${more.office.address}:7700
      ip daddr ${PUBLIC} tcp dport 17701 dnat to ${hosts.centre.address}:7701
      ip daddr ${PUBLIC} tcp dport 17702 dnat to ${more.centre.address}:7701
    }
    chain carrier { type nat hook postrouting priority srcnat; ip saddr ${mobile} masquerade; }
    chain firewall {
      type filter hook forward priority 1; policy drop
      ct state established accept
      ip saddr ${mobile} ct original ip daddr ${PUBLIC} accept
      ip saddr ${mobile} drop
      ip daddr ${mobile} drop
      ct original ip daddr ${PUBLIC} drop
      ip saddr ${subnet(sites.centre)} accept
      ip daddr ${subnet(sites.centre)} accept
    }
  }`);
}
