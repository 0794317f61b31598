import { deepStrictEqual, equal, ok } from 'node:assert';
import fc from 'fast-check';
import t from 'tap';
import { affinityBefore, pinnedAffinity, pinsOf, withTolerations } from '../../src/seats/pins.js';
import { meetsAffinity } from '../support/reference-affinity.js';

const KEYS = ['zone', 'pool'];
const VALUES = ['a', 'b', 'c'];
const hostnameOf = (name) => `host-${name}`;
const NODES = [undefined, ...VALUES].flatMap((zone) =>
  [undefined, ...VALUES].map((pool) => {
    const name = `${zone}-${pool}`;
    return { name, labels: { zone, pool, 'kubernetes.io/hostname': hostnameOf(name) } };
  }),
);

const key = fc.constantFrom(...KEYS);
const nodeName = fc.constantFrom(...NODES.map(({ name }) => name));
const requirement = fc.oneof(
  fc.record({
    key,
    operator: fc.constantFrom('In', 'In', 'NotIn'),
    values: fc.subarray(VALUES, { minLength: 1 }),
  }),
  fc.record({ key, operator: fc.constantFrom('Exists', 'DoesNotExist') }),
);
const optional = (fields) => fc.record(fields, { requiredKeys: [] });
const groupSpec = optional({
  nodes: fc.array(nodeName, { maxLength: 2 }),
  matchLabels: fc.dictionary(key, fc.constantFrom(...VALUES)),
  matchExpressions: fc.array(requirement, { maxLength: 2 }),
  podOverrides: fc.constantFrom({}, {}, { labels: { tier: 'cheap' } }),
});
const ownTerm = optional({
  matchExpressions: fc.array(requirement, { maxLength: 2 }),
  matchFields: nodeName.map((name) => [{ key: 'metadata.name', operator: 'NotIn', values: [name] }]),
});

function isMember(node, { nodes = [], matchLabels = {}, matchExpressions = [] }) {
  const equalities = Object.entries(matchLabels).map(([key, value]) => ({
    key,
    operator: 'In',
    values: [value],
  }));
  return (
    nodes.includes(node.name) ||
    meetsAffinity(node, [{ matchExpressions: [...equalities, ...matchExpressions] }])
  );
}

t.test("a node meets a pinned affinity only if it meets the pod's own and is in the entry", async (t) => {
  const reached = { met: 0, unmet: 0, pooled: 0, split: 0 };
  const holds = (specs, own) => {
    const groups = specs.map((spec, index) => ({ name: `group-${index}`, spec }));
    const pins = pinsOf(groups, Boolean(own), hostnameOf);
    reached.pooled += pins.some((pin) => pin.groups.length > 1);
    reached.split += pins.length > 1;
    for (const node of NODES) {
      const memberOf = groups.filter(({ spec }) => isMember(node, spec)).map(({ name }) => name);
      const met = pins.filter((pin) => meetsAffinity(node, pinnedAffinity(own, pin)));
      equal(
        met.length > 0,
        meetsAffinity(node, own) && memberOf.length > 0,
        'and some pin reaches each such node',
      );
      for (const pin of met) ok(pin.groups.some((name) => memberOf.includes(name)));
      for (const pin of own ? pins : [])
        equal(meetsAffinity(node, affinityBefore(pinnedAffinity(own, pin), pin)), meetsAffinity(node, own));
      reached[met.length > 0 ? 'met' : 'unmet']++;
    }
    // All that the API server lets a gated pod's terms do is grow.
    for (const terms of own ? pins.map((pin) => pinnedAffinity(own, pin)) : []) {
      equal(terms.length, own.length);
      own.forEach(({ matchExpressions = [], matchFields }, index) => {
        deepStrictEqual(
          terms[index].matchExpressions?.slice(0, matchExpressions.length) ?? [],
          matchExpressions,
        );
        deepStrictEqual(terms[index].matchFields, matchFields);
      });
    }
  };
  const few = (item) => fc.array(item, { minLength: 1, maxLength: 3 });
  const property = fc.property(few(groupSpec), fc.option(few(ownTerm), { nil: undefined, freq: 3 }), holds);
  t.doesNotThrow(() => fc.assert(property, { seed: 1, numRuns: 5000 }));
  for (const [kind, cases] of Object.entries(reached)) t.ok(cases > 100, `${cases} cases were ${kind}`);
});

t.test('groups that differ in one label value pool, even for a pod with terms of its own', async (t) => {
  const groups = VALUES.map((zone) => ({ name: zone, spec: { matchLabels: { zone, pool: 'a' } } }));
  t.has(pinsOf(groups, true, hostnameOf), [
    {
      groups: VALUES,
      terms: [
        [
          { key: 'pool', values: ['a'] },
          { key: 'zone', values: VALUES },
        ],
      ],
    },
  ]);
});

t.test('the hash is stored on pods, so it must stay the same', async (t) => {
  const hashOf = (spec) => pinsOf([{ name: 'spot', spec }], false, hostnameOf)[0].hash;
  const spec = { matchLabels: { zone: 'a', pool: 'b' } };
  t.equal(hashOf(spec), 'edeae3c1');
  t.equal(
    hashOf({ matchLabels: { pool: 'b', zone: 'a' }, podOverrides: { labels: { a: 'b' } } }),
    hashOf(spec),
  );
  t.not(hashOf({ ...spec, podOverrides: { tolerations: [{ operator: 'Exists' }] } }), hashOf(spec));
});

t.test('of two tolerations that differ only in their seconds, the longer stays', async (t) => {
  const lasting = (tolerationSeconds) => ({ key: 'unreachable', effect: 'NoExecute', tolerationSeconds });
  for (const [own, added, wanted] of [
    [[300], [60], 300],
    [[300], [600, 900], 900],
    [[300], [undefined], undefined],
    [[undefined], [600], undefined],
    [[], [60, 600], 600],
  ])
    t.strictSame(withTolerations(own.map(lasting), added.map(lasting)), [lasting(wanted)]);
});
