import t from 'tap';
import { DELETION_COST, SEAT } from '../../src/api/annotations.js';
import { costs, seated } from '../support/cases/scaling.js';
import { deployment, PINNING } from '../support/objects.js';
import { SimulatedCluster, SimulatedPinningCluster } from '../support/simulated/cluster.js';
import { untilEqual } from '../support/until.js';

const seatOf = ({ metadata }) => Number(metadata.annotations?.[SEAT]);
const isPatchOf = ({ method, url }, names) => method === 'PATCH' && names.includes(url.split('/').at(-1));

/** Ten pods as 0.1.0 left them, by seat, and no replica running. */
async function withOldCosts(cluster, spec) {
  await cluster.setPolicy('web', undefined, spec);
  await cluster.api.create(deployment('web', 10));
  await cluster.expectSplit([7, 3]);
  await untilEqual('the costs', () => costs(cluster), seated(10));
  await cluster.extender.process.stop();
  const pods = cluster.pods().sort((a, b) => seatOf(a) - seatOf(b));
  for (const pod of pods) {
    const annotations = { [DELETION_COST]: String(1e9 - seatOf(pod)) };
    await cluster.api.patch('Pod', pod.metadata.name, { metadata: { annotations } });
  }
  return pods.map(({ metadata }) => metadata.name);
}

for (const [way, Cluster, spec] of [
  ['the extender', SimulatedCluster, {}],
  ['pins', SimulatedPinningCluster, PINNING],
])
  t.test(`under ${way}, a pod that fills a gap among old costs is not the first to leave`, async (t) => {
    const cluster = await Cluster.open(t, {});
    const names = await withOldCosts(cluster, spec);
    cluster.proxy.refuse = (request) => (isPatchOf(request, names) ? 503 : undefined);
    await cluster.startExtender();
    await cluster.api.delete('Pod', names[1]);
    const old = Array.from({ length: 10 }, (_, i) => 1e9 - i - 1);
    await untilEqual('a cost for the gap', () => costs(cluster).sort((a, b) => b - a), old);
    await cluster.scale(9);
    await cluster.expectSplit([6, 3]);
    cluster.proxy.refuse = () => undefined;
    await untilEqual('the new costs', () => costs(cluster), seated(9));
    t.equal(cluster.evictions, 0);
  });

t.test('a pod that cannot be given a cost does not keep the others from their new ones', async (t) => {
  const cluster = await SimulatedCluster.open(t, {});
  const names = await withOldCosts(cluster, {});
  const annotations = { [DELETION_COST]: null, [SEAT]: null };
  await cluster.api.patch('Pod', names[9], { metadata: { annotations } });
  cluster.proxy.refuse = (request) => (isPatchOf(request, [names[9]]) ? 403 : undefined);
  await cluster.startExtender();
  const written = () =>
    costs(cluster)
      .filter(Boolean)
      .sort((a, b) => b - a);
  await untilEqual('the new costs', written, seated(9));
  t.equal(cluster.pods().length, 10);
});
