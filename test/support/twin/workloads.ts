/** What runs in both clusters, and the policies that only one of them has. */
import { README_POLICY } from '../drought.js';
import { budget, job, JOBS, merge, pooling, selecting, withSite, workload } from '../objects.js';
import { walkSeats } from '../reference-seats.js';

export const POOL = 'steps';
export const JOB = 'batch';
export const FIRST_SIZES = { web: 8, single: 1, sited: 4, db: 4, ordered: 3, [JOB]: 3, [POOL]: 4 };
export const APPS = Object.keys(FIRST_SIZES);
export const OWNED = APPS.filter((app) => app !== POOL && app !== JOB);
export const kindOf = (app) => (['db', 'ordered'].includes(app) ? 'StatefulSet' : 'Deployment');

// No seat is a tie, so only one split is right.
const WEIGHTS = { spot: 7, 'on-demand': 4 };
const SITES = Object.fromEntries(
  Object.entries(WEIGHTS).map(([group, weight]) => [group, withSite(weight, group)]),
);
const SPECS = {
  sited: { strategy: { rollingUpdate: { maxSurge: 1, maxUnavailable: 0 } } },
  db: { podManagementPolicy: 'Parallel' },
};

export const manifests = () => [
  job(JOB, FIRST_SIZES[JOB]),
  ...OWNED.flatMap((app) => [
    workload(kindOf(app), app, FIRST_SIZES[app], { spec: SPECS[app] ?? {} }),
    budget(app, app, app === 'single' ? { minAvailable: 1 } : { maxUnavailable: 1 }),
  ]),
];

export async function setPolicies(cluster, placement): Promise<void> {
  const spec = merge(README_POLICY, { placement, rebalance: { surgeOnDrain: true } });
  for (const app of APPS) {
    const selector = { [POOL]: pooling({ app }), [JOB]: JOBS }[app] ?? selecting(kindOf(app), app);
    await cluster.setPolicy(app, app === 'sited' ? SITES : WEIGHTS, merge(spec, selector));
  }
}

/** The pods that spot and on-demand should have. */
export function splitOf(replicas: number): number[] {
  const quotas = Object.values(WEIGHTS).map((weight) => ({ weight, min: 0, max: Infinity }));
  const seats = walkSeats(quotas, 0, replicas);
  return quotas.map((_, entry) => seats.filter((owner) => owner === entry).length);
}
