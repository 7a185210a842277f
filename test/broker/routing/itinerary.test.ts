import test from 'ava';
import fc from 'fast-check';
import { Atlas } from '../../../broker/routing/paths/atlas.ts';
import { branches, Itinerary } from '../../../broker/routing/paths/itinerary.ts';
import { fits } from '../../../wire/patterns.ts';

const header = (cluster, fields = {}) => ({ cluster, parent: null, leaf: false, missed: [], links: [], ...fields });

/** Who sends to whom, as the relays would read it from the legs. */
function copies(headers, own, destinations, fanOut) {
  const atlas = new Atlas(headers);
  const terrain = { atlas, own, joined: (a, b) => atlas.linked(a, b), relayFor: () => undefined };
  const follow = (sender, legs) =>
    branches(legs).flatMap(([{ cluster }, ...below]) => [[sender, cluster], ...follow(cluster, below)]);
  return follow(own, new Itinerary(terrain, destinations, fanOut).legs);
}

test('where all are open, index i has the children X(i+1) to X(i+1)+X-1', (t) => {
  const check = (size, fanOut) => {
    const list = Array.from({ length: size }, (_, index) => `${index}`);
    const sent = copies(
      ['-1', ...list].map((cluster) => header(cluster)),
      '-1',
      list,
      fanOut,
    );
    t.is(sent.length, size);
    for (const [sender, index] of sent) t.is(Number(sender), Math.floor(index / fanOut) - 1);
  };
  fc.assert(fc.property(fc.integer({ min: 0, max: 60 }), fc.integer({ min: 1, max: 6 }), check), { seed: 1 });
});

test('on any connected network a fan-out tree uses links that exist, enters nobody twice and spares the leaves', (t) => {
  const site = fc.record({
    parent: fc.nat(),
    others: fc.array(fc.nat(), { maxLength: 2 }),
    confined: fc.boolean(),
    leaf: fc.boolean(),
    wants: fc.boolean(),
  });
  const check = (sites, origin, fanOut) => {
    const headers = sites.map(({ leaf }, index) => header(`${index}`, { leaf: leaf && index > 0 }));
    for (const [index, { parent, others, confined }] of sites.entries()) {
      const relays = headers.slice(0, index).filter(({ leaf }) => !leaf);
      const partners = [relays[parent % relays.length], ...others.map((other) => headers[other % sites.length])];
      for (const partner of partners.filter(Boolean)) {
        partner.links.push(`${index}`);
        headers[index].links.push(partner.cluster);
      }
      if (confined) headers[0].missed.push(`${index}`);
    }
    const own = `${origin % sites.length}`;
    const wanting = headers.map(({ cluster }) => cluster).filter((cluster) => cluster !== own && sites[cluster].wants);
    const sent = copies(headers, own, wanting, fanOut);
    const receivers = sent.map(([, receiver]) => receiver);
    t.is(new Set([own, ...receivers]).size, receivers.length + 1);
    t.true(wanting.every((cluster) => receivers.includes(cluster)));
    for (const [sender, receiver] of sent) {
      t.true(new Atlas(headers).linked(sender, receiver));
      t.true(sender === own || !headers[sender].leaf);
      t.true(wanting.includes(receiver) || sent.some(([relay]) => relay === receiver));
    }
  };
  const sites = fc.array(site, { minLength: 1, maxLength: 20, size: 'max' });
  fc.assert(fc.property(sites, fc.nat(), fc.integer({ min: 1, max: 4 }), check), { seed: 1, numRuns: 200 });
});

test('a star in a pattern stands for any text, and nothing else is special', (t) => {
  const cases = [
    ['ship-*', 'ship-1', true],
    ['ship-*', 'ship-', true],
    ['ship-*', 'a-ship-1', false],
    ['*-north-*', 'gate-north-2', true],
    ['a*a', 'a', false],
    ['*ab*b', 'ab', false],
    ['a.b', 'axb', false],
    ['ship', 'ship-1', false],
    [`${'*a'.repeat(30)}*b`, 'a'.repeat(63), false],
  ];
  for (const [pattern, cluster, fitting] of cases) t.is(fits(pattern, cluster), fitting, `${pattern} ${cluster}`);
});
