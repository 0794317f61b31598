// A longer run: SOAK_STEPS=500 SOAK_SEED=7 npx tap --timeout=0 --exclude=none test/e2e/soak.test.ts
import fc from 'fast-check';
import t from 'tap';
import { E2eCluster, startSharedPlane } from '../support/e2e-cluster.js';
import { deployment, node } from '../support/objects.js';
import { walkSeats } from '../support/reference-seats.js';
import { until } from '../support/until.js';

const steps = Number(process.env.SOAK_STEPS ?? 20);
const seed = Number(process.env.SOAK_SEED ?? 1);
const GROUPS = ['a', 'b', 'c'];
const shared = await startSharedPlane(t);

t.test(`${steps} random steps from seed ${seed}`, async (t) => {
  const cluster = await E2eCluster.open(t, shared, {
    groups: Object.fromEntries(GROUPS.map((group) => [group, [100, 100]])),
    stanza: { ignorable: false },
  });
  const labels = new Map(GROUPS.flatMap((group) => [0, 1].map((index) => [`${group}-${index}`, group])));
  let weights = [1, 2, 7];
  let replicas = 10;
  let version = 0;
  let mayMove;
  const setWeights = (next) =>
    cluster.setPolicy('web', Object.fromEntries(GROUPS.map((group, i) => [group, (weights = next)[i]])), {
      rebalance: { maxUnavailable: 20 },
    });
  // Each group keeps its first node, so that it always has room.
  const spare = (n) => `${GROUPS[n % 3]}-1`;
  const remove = async (pods) => {
    await Promise.all(pods.map(({ metadata }) => cluster.api.delete('Pod', metadata.name)));
    await until('the pods to go', () => pods.every(({ metadata }) => !shared.kubelet.pods.has(metadata.uid)));
  };
  const actions = {
    scale: ([n]) => cluster.scale((replicas = n % 40)),
    roll: () => cluster.roll(`v${++version}`),
    deletePods: ([n]) => remove(cluster.pods().slice(0, 1 + (n % 4))),
    async loseNode([n]) {
      const name = spare(n);
      await cluster.api.patch('Node', name, { spec: { unschedulable: true } });
      await until('the node to empty', async () => {
        const pods = await cluster.api.list('Pod', { fieldSelector: `spec.nodeName=${name}` });
        await remove(pods);
        return pods.length === 0;
      });
      await cluster.api.delete('Node', name);
      await cluster.api.create(node(name, labels.get(name)));
    },
    relabel([n, m]) {
      mayMove = true;
      labels.set(spare(n), GROUPS[m % 3]);
      return cluster.api.patch('Node', spare(n), { metadata: { labels: { group: GROUPS[m % 3] } } });
    },
    reweigh([a, b, c]) {
      mayMove = true;
      return setWeights([a % 3, 3 + (b % 3), 6 + (c % 3)]);
    },
  };
  const split = () =>
    GROUPS.map((group) => cluster.pods().filter(({ spec }) => labels.get(spec.nodeName) === group).length);
  // The weights differ, so no tie depends on the workload's name.
  const sequence = () =>
    walkSeats(
      weights.map((weight) => ({ weight, min: 0, max: Infinity })),
      0,
      replicas,
    ).map((entry) => GROUPS[entry]);
  const wanted = () => GROUPS.map((group) => sequence().filter((owner) => owner === group).length);
  const groupInSeat = (seat) =>
    labels.get(
      cluster.pods().find(({ metadata }) => metadata.annotations?.['kube-apportion/seat'] === `${seat}`)?.spec
        .nodeName,
    );

  await setWeights(weights);
  await cluster.api.create(deployment('web', replicas));
  const action = fc.tuple(
    fc.constantFrom(...Object.keys(actions)),
    fc.array(fc.nat(999), { minLength: 3, maxLength: 3 }),
  );
  const script = fc.sample(fc.noBias(fc.array(action, { minLength: 1, maxLength: 2 })), {
    seed,
    numRuns: steps,
  });
  for (const step of script) {
    const evictions = cluster.evictions;
    // A scale-down that meets pods without a cost yet is not promised to keep the split.
    mayMove = step.length > 1 && step.some(([name]) => name === 'scale');
    for (const [name, numbers] of step) await actions[name](numbers);
    await until(`${JSON.stringify(step)} to settle`, async () => {
      await cluster.untilRolledOut();
      const status = await cluster.status();
      const seated = sequence().every((group, index) => groupInSeat(index + 1) === group);
      if (
        seated &&
        !status.rounds &&
        !status.moves &&
        cluster.pods().length === replicas &&
        `${split()}` === `${wanted()}`
      )
        return true;
      throw new Error(`${split()} is not ${wanted()}: ${JSON.stringify(status)}`);
    });
    t.same(split(), wanted(), step.map(([name]) => name).join(' and '));
    if (!mayMove) t.equal(cluster.evictions, evictions, 'with no eviction');
  }
});
