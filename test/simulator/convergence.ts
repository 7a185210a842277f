// What a healed network must come to, judged from the status API and the databases alone.

const text = (items) => [...new Set(items)].sort().join(' ');

function clusterFault(hosts, statuses) {
  for (const status of statuses) {
    const fellows = statuses.filter(({ cluster }) => cluster === status.cluster).sort((a, b) => a.id - b.id);
    if (status.id === null) return `${status.name} is in no cluster`;
    if (new Set(fellows.map(({ id }) => id)).size < fellows.length) return `${status.cluster} has an ID twice`;
    if (status.representative !== fellows[0].name) return `${status.name} follows ${status.representative}`;
    if (text(status.members) !== text(fellows.map(({ name }) => name))) return `${status.name} lists ${status.members}`;
    if (isOverfull(status, hosts[0].limits.maxChildren)) return `${status.cluster} has too many children`;
    const confined = status.tree.find((node) => node.confined);
    if (confined && !hosts[0].world.internet.restricted) return `${status.name} takes ${confined.cluster} for confined`;
    const leaf = hosts.some(({ cluster, situation }) => cluster === status.cluster && situation.leaf);
    if (leaf && status.children.length > 0) return `the leaf ${status.cluster} has children`;
  }
}

/** Children past the limit are in order only if none of them can go below another. */
function isOverfull({ children, tree }, maxChildren) {
  const open = children.map((child) => tree.find(({ cluster }) => cluster === child)).filter((node) => !node?.confined);
  return children.length > maxChildren && open.length > 1 && open.some((node) => !node?.leaf);
}

function treeFault(statuses) {
  const parents = new Map(statuses.map(({ cluster, parent }) => [cluster, parent]));
  const roots = [...parents.keys()].filter((cluster) => parents.get(cluster) === null);
  if (roots.length !== 1) return `the roots are [${roots}]`;
  const members = text(statuses.map(({ name }) => name));
  for (const { name, cluster, clusters, tree } of statuses) {
    if (text(clusters) !== text(parents.keys())) return `${name} reaches ${clusters}`;
    if (text(tree.flatMap((node) => node.members)) !== members) return `${name} has an old view of the members`;
    if (tree.some((node) => node.parent !== parents.get(node.cluster))) return `${name} has an old view of the tree`;
    let top = cluster;
    for (let steps = 0; steps < parents.size && parents.get(top); steps++) top = parents.get(top);
    if (top !== roots[0]) return `${cluster} is not below the root`;
  }
}

export function disagreement(hosts) {
  const statuses = hosts.map((host) => host.status());
  return clusterFault(hosts, statuses) ?? treeFault(statuses);
}

/** By owner, the text of the filters that its hosts' clients want, each at its highest QoS. */
function wantedBy(hosts, ownerOf) {
  const owners = new Map();
  for (const host of hosts) {
    const highest = owners.get(ownerOf(host)) ?? new Map();
    owners.set(ownerOf(host), highest);
    for (const { filter, qos } of host.rows('SELECT filter, qos FROM clients_table'))
      highest.set(filter, Math.max(qos, highest.get(filter) ?? 0));
  }
  const textOf = (highest) =>
    [...highest.keys()]
      .sort()
      .map((filter) => `${filter}@${highest.get(filter)}`)
      .join(' ');
  return new Map([...owners].map(([owner, highest]) => [owner, textOf(highest)]));
}

/** With every broker present, each one's tables hold just what the clients of the others want. */
export function tableFault(hosts) {
  const byBroker = wantedBy(hosts, ({ name }) => name);
  const byCluster = wantedBy(hosts, ({ cluster }) => cluster);
  for (const host of hosts) {
    const fellows = hosts.filter((other) => other !== host && other.cluster === host.cluster).map(({ name }) => name);
    const strangers = [...byCluster.keys()].filter((cluster) => cluster !== host.cluster);
    for (const [table, column, owners, wanted] of [
      ['brokers_table', 'broker', fellows, byBroker],
      ['groups_table', 'cluster', strangers, byCluster],
    ]) {
      // Without the marks, and in the order of the table's key. An owner that has two records there appears twice.
      const rows = host.rows(
        `SELECT ${column} AS owner, group_concat(filter || '@' || qos, ' ') AS held FROM ${table}
         WHERE filter NOT LIKE '#/%' GROUP BY record`,
      );
      for (const owner of new Set([...owners, ...rows.map((row) => row.owner)])) {
        const holds = rows.flatMap((row) => (row.owner === owner ? [row.held] : [])).join(' and ');
        const should = owners.includes(owner) ? wanted.get(owner) : '';
        if (holds !== should) return `the ${table} of ${host.name} holds [${holds}] of ${owner}, not [${should}]`;
      }
    }
  }
}

export function leftover(hosts) {
  for (const host of hosts) {
    for (const table of ['log', 'debts', 'queues', 'shared_pages', 'outbox', 'sequence']) {
      if (host.rows(`SELECT 1 FROM ${table} LIMIT 1`).length > 0) return `the ${table} of ${host.name} is not empty`;
    }
  }
}
