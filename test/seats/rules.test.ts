import fc from 'fast-check';
import t from 'tap';
import { podRecord } from '../../src/objects/pod.js';
import { whyUnfit } from '../../src/seats/fit.js';
import { assignSeats } from '../../src/seats/seating.js';
import { rankSelectors } from '../../src/seats/selection.js';

t.test('by name beats by labels beats by kind, then the oldest, then by name', async (t) => {
  const web = {
    apiVersion: 'apps/v1',
    kind: 'Deployment',
    namespace: 'shop',
    name: 'web',
    labels: { tier: 'front' },
  };
  const policy = (name, created, fields) => ({
    name,
    created,
    selector: { apiVersion: 'apps/v1', kind: 'Deployment', ...fields },
  });
  const byLabels = { labelSelector: { matchLabels: { tier: 'front' } } };
  const policies = [
    policy('kind', 1, {}),
    policy('unapplied', undefined, byLabels),
    policy('labels-b', 3, byLabels),
    policy('labels-a', 3, byLabels),
    policy('labels-old', 2, byLabels),
    policy('name', 9, { name: 'web' }),
    policy('other-namespace', 0, { name: 'web', namespace: 'other' }),
    policy('other-group', 0, { name: 'web', apiVersion: 'example.test/v1' }),
    policy('inherited', 0, {
      labelSelector: { matchExpressions: [{ key: 'constructor', operator: 'Exists' }] },
    }),
  ];
  t.same(
    rankSelectors(policies, web).map(({ name }) => name),
    ['name', 'labels-old', 'labels-a', 'labels-b', 'unapplied', 'kind'],
  );
});

t.test('the most dispensable pods get the last seats', async (t) => {
  const ranked = (uid, fields) => ({
    uid,
    phase: 'Running',
    readySince: 10,
    restarts: 0,
    created: 1,
    ...fields,
  });
  const inOrder = [
    ranked('steady'),
    ranked('younger', { created: 2 }),
    ranked('restarted', { restarts: 1 }),
    ranked('newly ready', { readySince: 20 }),
    ranked('unready', { readySince: undefined }),
    ranked('unknown', { phase: 'Unknown', readySince: undefined }),
    ranked('pending', { phase: 'Pending', readySince: undefined }),
  ];
  const seating = assignSeats(
    inOrder.toReversed(),
    (taken) => 2 * taken + 1,
    () => undefined,
    () => 'one',
  );
  t.same(
    inOrder.map((pod) => seating.get(pod)),
    [1, 3, 5, 7, 9, 11, 13],
  );
  const afterLoss = assignSeats(
    inOrder.toSpliced(1, 1),
    (taken) => 2 * taken + 1,
    (pod) => seating.get(pod),
    () => 'one',
  );
  t.same(
    inOrder.map((pod) => afterLoss.get(pod)),
    [1, undefined, 5, 7, 9, 11, 3],
    'one pod closes a gap',
  );
});

t.test('pods that share a node get the later seats, with few changes as pods come and go', async (t) => {
  const steps = fc.array(fc.tuple(fc.constantFrom('a', 'b', 'c', 'd'), fc.nat(99)), {
    maxLength: 40,
    size: 'max',
  });
  const holds = (all) => {
    let [pods, seating] = [[], new Map()];
    return all.every(([node, luck], created) => {
      const loses = luck < 25 && pods.length > 0;
      pods = loses
        ? pods.toSpliced(luck % pods.length, 1)
        : [...pods, { uid: `${created}`, phase: 'Running', restarts: 0, created, node }];
      const assign = (before) =>
        assignSeats(
          pods,
          (taken) => 2 * taken + 1,
          (pod) => before.get(pod),
          (pod) => pod.node,
        );
      const next = assign(seating);
      const changes = pods.filter((pod) => next.get(pod) !== seating.get(pod)).length;
      seating = next;
      const bySeat = pods.toSorted((a, b) => seating.get(a) - seating.get(b));
      const depths = bySeat.map((pod, i) =>
        Math.min(bySeat.slice(0, i).filter(({ node }) => node === pod.node).length, 3),
      );
      return (
        changes <= 5 &&
        bySeat.every((pod, i) => seating.get(pod) === 2 * i + 1 && depths[i] >= (depths[i - 1] ?? 0)) &&
        [...assign(seating)].every(([pod, seat]) => seating.get(pod) === seat)
      );
    });
  };
  t.doesNotThrow(() => fc.assert(fc.property(steps, holds), { seed: 1, numRuns: 300 }));
});

t.test('whether a node can take a pod', async (t) => {
  const host = {
    name: 'n',
    labels: { zone: 'a', cores: '8' },
    ready: true,
    cordoned: false,
    taints: [],
    allocatable: { cpu: 2000, pods: 2 },
  };
  const asking = (requests) => ({ resources: { requests } });
  const requiring = (...nodeSelectorTerms) => ({
    affinity: { nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms } } },
  });
  const tainted = (effect) => ({ taints: [{ key: 'k', value: 'v', effect }] });
  const sidecar = { ...asking({ cpu: '1' }), restartPolicy: 'Always' };
  const cases = [
    [
      { containers: [asking({ cpu: '1' }), asking({ cpu: '1000m' })], initContainers: [asking({ cpu: 2 })] },
      {},
      undefined,
    ],
    [{ containers: [asking({ cpu: '1.1' })], initContainers: [sidecar] }, {}, 'short of cpu'],
    [{ initContainers: [sidecar, asking({ cpu: '1.1' })] }, {}, 'short of cpu'],
    [{ containers: [asking({ cpu: '2' })], overhead: { cpu: '1m' } }, {}, 'short of cpu'],
    [{ resources: { requests: { cpu: '3' } } }, {}, 'short of cpu'],
    [{ containers: [asking({ 'example.test/gpu': '1' })] }, {}, 'short of example.test/gpu'],
    [{}, { allocatable: { pods: 1 } }, 'at the pod limit'],
    [{}, tainted('PreferNoSchedule'), undefined],
    [{ tolerations: [{ key: 'k', value: 'other' }] }, tainted('NoExecute'), 'tainted k'],
    [{ tolerations: [{ key: 'k', value: 'v', effect: 'NoSchedule' }] }, tainted('NoExecute'), 'tainted k'],
    [{ tolerations: [{ operator: 'Exists' }] }, tainted('NoSchedule'), undefined],
    [{ nodeSelector: { zone: 'b' } }, {}, 'excluded by the node selector'],
    [requiring({}), {}, 'excluded by node affinity'],
    [
      requiring({ matchFields: [{ key: 'metadata.name', operator: 'NotIn', values: ['n'] }] }),
      {},
      'excluded by node affinity',
    ],
    [requiring({}, { matchExpressions: [{ key: 'cores', operator: 'Gt', values: ['4'] }] }), {}, undefined],
    [
      requiring({ matchExpressions: [{ key: 'cores', operator: 'Gt', values: ['4.5'] }] }),
      {},
      'excluded by node affinity',
    ],
  ];
  for (const [spec, change, why] of cases) {
    t.equal(
      whyUnfit({ ...host, ...change }, podRecord({ spec }).requirements, { pods: 1 }),
      why,
      JSON.stringify([spec, change]),
    );
  }
});
