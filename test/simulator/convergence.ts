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

/** With every broker present, each one's tables hold just what the clients of the others want. */
export function tableFault(hosts) {
  const wanted = hosts.flatMap((host) =>
    host.rows('SELECT filter, qos FROM clients_table').map((row) => ({ ...row, host })),
  );
  const expected = (rows, ownerOf) => {
    const highest = new Map();
    for (const { host, filter, qos } of rows) {
      const key = `${ownerOf(host)}:${filter}`;
      highest.set(key, Math.max(qos, highest.get(key) ?? 0));
    }
    return text([...highest].map(([key, qos]) => `${key}@${qos}`));
  };
  for (const host of hosts) {
    const fellows = wanted.filter((row) => row.host !== host && row.host.cluster === host.cluster);
    const strangers = wanted.filter((row) => row.host.cluster !== host.cluster);
    for (const [table, owner, should] of [
      ['brokers_table', 'broker', expected(fellows, ({ name }) => name)],
      ['groups_table', 'cluster', expected(strangers, ({ cluster }) => cluster)],
    ]) {
      const rows = host.rows(`SELECT ${owner} || ':' || filter || '@' || qos AS entry FROM ${table}`);
      const holds = rows
        .map(({ entry }) => entry)
        .sort()
        .join(' ');
      if (holds !== should) return `the ${table} of ${host.name} holds [${holds}], not [${should}]`;
    }
  }
}

export function leftover(hosts) {
  for (const host of hosts) {
    for (const table of ['log', 'debts', 'queues', 'shared_pages']) {
      if (host.rows(`SELECT 1 FROM ${table} LIMIT 1`).length > 0) return `the ${table} of ${host.name} is not empty`;
    }
  }
}
