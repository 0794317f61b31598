import fc from 'fast-check';
import t from 'tap';
import { whyUnfit } from '../../src/seats/fit.js';
import { asksAtLeast, quantitiesOf, shapeFrom } from '../../src/seats/shape.js';

const key = fc.constantFrom('a', 'b');
const value = fc.constantFrom('1', '2');
const requirement = fc.record({ key, operator: fc.constantFrom('In', 'NotIn'), values: fc.tuple(value) });
const term = fc.record({ matchExpressions: fc.array(requirement, { minLength: 1, maxLength: 2 }) });
const needs = fc.record({
  requests: fc.dictionary(fc.constantFrom('cpu', 'memory'), fc.nat(2)),
  nodeSelector: fc.dictionary(key, value, { maxKeys: 1 }),
  affinity: fc.option(fc.array(term, { minLength: 1, maxLength: 2 }), { nil: undefined, freq: 2 }),
  tolerations: fc.array(fc.record({ key, operator: fc.constant('Exists') }), { maxLength: 1 }),
});
const node = fc.record({
  ready: fc.constant(true),
  labels: fc.dictionary(key, value),
  taints: fc.array(fc.record({ key, effect: fc.constant('NoSchedule') }), { maxLength: 1 }),
  allocatable: fc.record({ cpu: fc.nat(2), memory: fc.nat(2) }),
});

t.test('a node that takes a pod also takes every shape that the pod asks at least as much as', async (t) => {
  let compared = 0;
  const holds = (a, b, one) => {
    const [larger, smaller] = [a, b].map((some) => shapeFrom(some, []));
    if (!asksAtLeast(larger, smaller) || whyUnfit(one, a, {})) return asksAtLeast(larger, larger);
    compared++;
    return !whyUnfit(one, b, {});
  };
  fc.assert(fc.property(needs, needs, node, holds), { numRuns: 15_000, seed: 1 });
  t.ok(compared > 50);
});

t.test('requests are written as Kubernetes writes them', async (t) => {
  const requests = { cpu: 1500, memory: 3 * 2 ** 29, 'example.com/gpu': 2, 'ephemeral-storage': 1e9 + 1 };
  t.same(Object.values(Object.fromEntries(quantitiesOf({ requests }))), [
    '1500m',
    '1536Mi',
    '2',
    '1000000001',
  ]);
});
