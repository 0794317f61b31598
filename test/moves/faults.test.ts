import t from 'tap';
import { SHORT, spilled } from '../support/cases/evicting.js';
import { avoiding, EVICT, merge, pod, REBALANCE } from '../support/objects.js';
import { SimulatedCluster } from '../support/simulated/cluster.js';

const isEviction = ({ url, body }) => url.endsWith('/eviction') && !body.includes('dryRun');

for (const [strategy, spec] of Object.entries({ Surge: REBALANCE, Evict: EVICT }))
  t.test(`watches that fall silent at its first step do not fail a move (${strategy})`, async (t) => {
    const cluster = await spilled(await SimulatedCluster.open(t, SHORT), spec);
    const { clock } = cluster.shared.plane;
    let silentUntil = 0;
    Object.defineProperty(cluster.proxy, 'watchDelayMs', {
      get: () => Math.max(silentUntil - clock.now(), 0),
    });
    cluster.proxy.hold = (request) => {
      if (isEviction(request) || request.body.includes('kube-apportion/released'))
        silentUntil ||= clock.now() + 25_010;
    };
    await cluster.setRoom('spot-0', 100);
    await cluster.expectSplit([7, 3]);
    t.ok(silentUntil > 0 && clock.now() > silentUntil);
    t.same(await cluster.events('MoveFailed'), []);
  });

t.test('an eviction that fails leaves the rest of its move to be judged', async (t) => {
  const spec = merge(EVICT, { rebalance: { maxUnavailable: 3 } });
  const cluster = await spilled(await SimulatedCluster.open(t, SHORT), spec, avoiding({ role: 'rival' }));
  await cluster.api.create(
    pod('rival', { metadata: { labels: { role: 'rival' } }, spec: { nodeName: 'spot-0' } }),
  );
  let tries = 0;
  cluster.proxy.refuse = (request) => (isEviction(request) && ++tries === 2 ? 503 : undefined);
  await cluster.setRoom('spot-0', 100);
  t.match(await cluster.condition('Rebalancing', 'BackingOff'), 'landed in the wrong place');
  t.equal(tries, 2);
  t.same(await cluster.events('MoveCancelled'), []);
});

t.test('a move whose only eviction failed is forgotten, and is no failure', async (t) => {
  const cluster = await spilled(await SimulatedCluster.open(t, SHORT), EVICT);
  let tries = 0;
  cluster.proxy.refuse = (request) => (isEviction(request) && ++tries === 1 ? 503 : undefined);
  await cluster.setRoom('spot-0', 100);
  await cluster.expectSplit([7, 3]);
  t.equal(tries, 4);
  t.same(await cluster.events('MoveFailed'), []);
});
