import fc from 'fast-check';
import t from 'tap';
import { matches } from '../../src/api/selector.js';
import { contradicts, lastingTaint } from '../../src/seats/constraints.js';
import { whyExcluded } from '../../src/seats/fit.js';

t.test('a selector is contradicted exactly when no labels could meet both it and the pod', async (t) => {
  const [key, value] = [fc.constantFrom('a', 'b'), fc.constantFrom('x', 'y')];
  const expressions = fc.array(
    fc.oneof(
      fc.record({
        key,
        operator: fc.constantFrom('In', 'NotIn'),
        values: fc.array(value, { minLength: 1, maxLength: 2 }),
      }),
      fc.record({ key, operator: fc.constantFrom('Exists', 'DoesNotExist') }),
    ),
    { minLength: 1, maxLength: 3 },
  );
  const values = ['x', 'y', 'other', undefined];
  const nodes = values.flatMap((a) =>
    values.map((b) => ({ name: 'n', labels: JSON.parse(JSON.stringify({ a, b })) })),
  );
  const pods = fc
    .record({
      nodeSelector: fc.dictionary(key, value),
      affinity: fc.option(
        fc.array(fc.record({ matchExpressions: expressions }), { minLength: 1, maxLength: 2 }),
        { nil: undefined },
      ),
    })
    // A pod that contradicts itself is no group's concern.
    .filter(({ nodeSelector, affinity = [undefined] }) =>
      affinity.every((term) =>
        nodes.some((node) => !whyExcluded(node, { nodeSelector, affinity: term && [term] })),
      ),
    );
  const agrees = (matchExpressions, pod) =>
    contradicts({ matchExpressions }, pod) ===
    !nodes.some((node) => matches({ matchExpressions }, node.labels) && !whyExcluded(node, pod));
  t.doesNotThrow(() => fc.assert(fc.property(expressions, pods, agrees), { seed: 1, numRuns: 2000 }));
});

t.test('the taints of a node that is starting, ailing or leaving do not last', async (t) => {
  const lasts = (key) =>
    lastingTaint({ taints: [{ key, effect: 'NoSchedule' }] }, { tolerations: [] }) !== undefined;
  const passing = [
    'node.kubernetes.io/not-ready',
    'karpenter.sh/disrupted',
    'ToBeDeletedByClusterAutoscaler',
    'aws-node-termination-handler/spot-itn',
    'cloud.google.com/impending-node-termination',
    'node.cilium.io/agent-not-ready',
  ];
  const lasting = ['spot', 'kubernetes.azure.com/scalesetpriority', 'node-role.kubernetes.io/control-plane'];
  t.same([...passing, ...lasting].filter(lasts), lasting);
});
