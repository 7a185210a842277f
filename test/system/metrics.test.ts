import { execFileSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import test from 'ava';
import { mqttClient } from '../support/mqtt.ts';
import { PACKAGE_ROOT, temporaryDirectory } from '../support/processes.ts';
import { runBroker, runManager } from '../support/running.ts';
import { until } from '../support/wait.ts';

const ALERTS = join(PACKAGE_ROOT, 'deploy/monitoring/alerts.yml');
const { panels } = JSON.parse(readFileSync(join(PACKAGE_ROOT, 'deploy/monitoring/grafana.json'), 'utf8'));
const QUERIES = panels.flatMap(({ targets }) => targets.map(({ expr }) => expr.replace('$__rate_interval', '1m')));

const promtool = (args, input = '') => execFileSync('promtool', args, { input, encoding: 'utf8', stdio: 'pipe' });
const scrape = async ({ http }, path) => (await fetch(`http://127.0.0.1:${http.port}${path}`)).text();

function saved(t, content) {
  const file = join(temporaryDirectory(t), 'file.json');
  writeFileSync(file, JSON.stringify(content));
  return file;
}

test('the metrics pass promtool, tell of every cluster, and have all that the alerts, Grafana and the docs name', async (t) => {
  const manager = await runManager(t);
  const start = (cluster, more = {}) =>
    runBroker(t, { cluster, name: `${cluster}1`, manager: manager.address, ...more });
  const a1 = await start('a', { lanes: { video: { port: 0 } } });
  const [b1, c1] = await Promise.all([start('b'), start('c')]);
  await until(() => [a1, b1, c1].every((broker) => broker.status().clusters.length === 3), 'the sites to meet');
  await (await mqttClient(t, c1.mqtt, { clientId: 'c', clean: false, protocolVersion: 4 })).subscribeAsync('x', {
    qos: 1,
  });
  await c1.stop();
  await until(() => [a1, b1].every((broker) => broker.status().away.length > 0), 'c to be away');
  await (await mqttClient(t, b1.mqtt)).publishAsync('x', 'held', { qos: 1 });

  const pages = await Promise.all([
    scrape(a1, '/metrics'),
    scrape(a1, '/metrics/network'),
    scrape(manager, '/metrics'),
  ]);
  for (const page of pages) t.is(promtool(['check', 'metrics'], page), '');
  const [own, network, registry] = pages;
  t.regex(own, /^skerry_clusters 2$/m);
  t.regex(network, /^skerry_network_broker_published_messages_total\{cluster="b",broker="b1"\} 1$/m);
  t.regex(network, /^skerry_network_cluster_up\{cluster="c"\} 0$/m);
  t.regex(network, /^skerry_network_backlog_bytes\{from="b",to="c"\} [1-9]/m);
  t.regex(registry, /^skerry_manager_cluster_connected\{cluster="a"\} 1$/m);

  const manual = readFileSync(join(PACKAGE_ROOT, 'docs/monitoring.md'), 'utf8');
  const named = [readFileSync(ALERTS, 'utf8'), manual, ...QUERIES].join(' ').match(/skerry_\w+[a-z]\b/g);
  t.deepEqual(
    named.filter((name) => !pages.some((page) => page.includes(`# TYPE ${name} `))),
    [],
  );
});

test('the alert rules and the queries for Grafana are valid, and the rules fire for a site that is away or behind', (t) => {
  const rules = QUERIES.map((expr, index) => ({ record: `panel:${index}`, expr }));
  t.regex(promtool(['check', 'rules', ALERTS, saved(t, { groups: [{ name: 'grafana', rules }] })]), /SUCCESS/);

  const series = {
    'skerry_network_cluster_up{cluster="ship"}': '0x40',
    'skerry_network_cluster_up{cluster="mine"}': '1x40',
    'skerry_network_held_bytes{absentee="ship"}': '500x40',
    'skerry_network_hold_left_seconds{absentee="ship"}': '9000-60x40',
    'skerry_network_backlog_bytes{from="port",to="ship"}': '0+100x40',
    'skerry_network_backlog_bytes{from="port",to="mine"}': '0+100x40',
  };
  const firing = [
    'alertname="SkerryClusterOutOfReach",severity="warning",cluster="ship"',
    'alertname="SkerryHoldRunsOut",severity="critical",absentee="ship"',
    'alertname="SkerryBacklogGrows",severity="warning",from="port",to="mine"',
  ].map((labels) => ({ labels: `ALERTS{alertstate="firing",${labels}}`, value: 1 }));
  const scenario = {
    interval: '1m',
    input_series: Object.entries(series).map(([name, values]) => ({ series: name, values })),
    promql_expr_test: [{ expr: 'ALERTS', eval_time: '35m', exp_samples: firing }],
  };
  t.regex(promtool(['test', 'rules', saved(t, { rule_files: [ALERTS], tests: [scenario] })]), /SUCCESS/);
});
