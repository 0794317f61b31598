import { text } from 'node:stream/consumers';
import t from 'tap';
import { MOVE_OUTCOMES } from '../../src/api/move.js';
import { Metrics } from '../../src/metrics/metrics.js';
import { FakeCluster } from '../support/fake-cluster.js';
import {
  clusterPolicy,
  deployment,
  merge,
  nodeGroup,
  ownedBy,
  pod,
  policy,
  REBALANCE,
  workload,
} from '../support/objects.js';
import { sumOfSeries } from '../support/processes.js';

const CAP = 50_000;
const OTHERS = 'policy="team/_others"';
const range = (length) => Array.from({ length }, (_, index) => index);
const createdAt = (second) => ({ metadata: { creationTimestamp: new Date(1e12 + second * 1000).toJSON() } });

/** 200 groups in 100 entries, under names that no other policy has. */
const madeUp = (index) => ({
  'spot+on-demand': 1,
  ...Object.fromEntries(range(99).map((entry) => [`a-${index}-${entry}+b-${index}-${entry}`, 1])),
});

class Scene extends FakeCluster {
  readonly metrics = new Metrics(this.state, this.clock);

  constructor() {
    super();
    for (const name of ['spot', 'on-demand'])
      this.put(merge(nodeGroup(name), { spec: { cost: { cpuHour: '2', memoryGiBHour: '0' } } }));
  }

  /** Policy `team/p-INDEX`, over a Deployment of 10 with one pod on spot and one outside the groups. */
  add(index, weights?, second = index) {
    const name = `p-${index}`;
    const put = (object) => this.put(merge(object, { metadata: { namespace: 'team' } }));
    const owner = put(workload('ReplicaSet', name, 10, ownedBy(put(deployment(name, 10)))));
    for (const nodeName of ['spot-0', 'outside-0'])
      put(pod(`${name}-${nodeName}`, ownedBy(owner), { spec: { nodeName } }));
    return put(merge(policy(name, weights, REBALANCE), createdAt(second)));
  }

  remove(object) {
    this.state.storeOf(object).remove(object);
  }

  scrape() {
    return text(this.metrics.render());
  }
}

const seriesOf = (scraped) => scraped.match(/^\S+"team[/"]\S*/gm);
const shownIn = (scraped) => scraped.match(/(?<=^kube_apportion_pods_waiting\{policy="team\/)[^"]+/gm).sort();
const foldedIn = (scraped) => sumOfSeries(scraped, 'policies_folded{workload_namespace="team"}');

t.test('500 policies of four groups are not folded', async (t) => {
  const scene = new Scene();
  for (const index of range(500)) scene.add(index, { spot: 1, 'on-demand': 1, c: 1, d: 1 });
  const scraped = await scene.scrape();
  t.equal(shownIn(scraped).length, 500);
  t.notMatch(scraped, /_others"|policies_folded\{/);
});

for (const [count, weightsOf, kind] of [
  [1500, () => undefined, 'small'],
  [60, madeUp, 'large'],
])
  t.test(`${count} ${kind} policies stay within the cap, and their totals true`, async (t) => {
    const scene = new Scene();
    for (const index of range(count)) {
      scene.add(index, weightsOf(index));
      const labels = { policy: `team/p-${index}` };
      for (const counter of ['pins', 'evictions', 'replacements']) scene.metrics[counter].inc(labels, 2);
      for (const outcome of MOVE_OUTCOMES) scene.metrics.moves.inc({ ...labels, outcome });
    }
    const scraped = await scene.scrape();
    const series = seriesOf(scraped);
    t.ok(series.length <= CAP && series.length > 0.7 * CAP, `${series.length} series`);
    t.equal(new Set(series).size, series.length, 'each once');
    t.equal(shownIn(scraped).length - 1 + foldedIn(scraped), count);
    for (const [name, each] of Object.entries({
      'pods_desired{policy="team/': 10,
      'usage_planned_pods{workload_namespace="team"': 10,
      'usage_requested_pods{workload_namespace="team"': 2,
      'usage_requested_hourly_cost{workload_namespace="team"': 2,
      'pins_total{': 2,
      'evictions_total{': 2,
      'replacements_total{': 2,
      'moves_total{': 3,
    }))
      t.equal(Math.round(sumOfSeries(scraped, name)), each * count, name);
    t.equal(
      sumOfSeries(scraped, `usage_requested_cpu_cores{workload_namespace="team",${OTHERS},group="spot"}`),
      foldedIn(scraped),
      'a group that exists keeps its name',
    );
    t.match(scraped, 'kube_apportion_pods_desired{policy="default/web",entry="spot"} 7');
  });

t.test('the oldest are kept, in whatever order a replica saw them', async (t) => {
  const shown = [];
  for (const order of [range(30), range(30).reverse()]) {
    const scene = new Scene();
    // Ten in each second, so that names must break the ties.
    for (const index of order) scene.add(index + 10, madeUp(index), -Math.floor(index / 10));
    scene.add(99, undefined, 1);
    shown.push(shownIn(await scene.scrape()));
  }
  t.same(shown[0], shown[1]);
  const byAge = [30, 20, 10].flatMap((first) => range(10).map((index) => `p-${first + index}`));
  t.ok(shown[0].length > 11 && shown[0].length < 30);
  t.same(shown[0], ['_others', ...byAge.slice(0, shown[0].length - 1)].sort());
});

t.test('a folded counter never falls, and goes when nothing is folded', async (t) => {
  const scene = new Scene();
  const policies = range(30).map((index) => scene.add(index, madeUp(index)));
  const pins = async () => sumOfSeries(await scene.scrape(), `pins_total{${OTHERS}}`);
  scene.metrics.pins.inc({ policy: 'team/p-29' }, 5);
  t.equal(await pins(), 5);
  scene.remove(policies[29]);
  scene.metrics.pins.inc({ policy: 'team/p-28' });
  t.equal(await pins(), 6);

  for (const older of policies.slice(0, 28)) scene.remove(older);
  const scraped = await scene.scrape();
  t.same(shownIn(scraped), ['p-28']);
  t.notMatch(scraped, /_others"|policies_folded\{/);
});

t.test('policies that change during a scrape do not get past the cap', async (t) => {
  const scene = new Scene();
  for (const index of range(60)) scene.add(index, madeUp(index));
  const scraping = scene.scrape();
  await new Promise(setImmediate);
  for (const index of range(60)) scene.add(index);
  t.ok(seriesOf(await scraping).length <= CAP);
});

t.test('no piece of a scrape is large, not even of the counters', async (t) => {
  const scene = new Scene();
  for (const index of range(870)) scene.add(index);
  let most = 0;
  for await (const piece of scene.metrics.render()) most = Math.max(most, piece.split('\n').length);
  t.ok(most < 1000, `${most} lines`);
});

t.test('cluster policies are never folded', async (t) => {
  const scene = new Scene();
  for (const index of range(30)) scene.put(clusterPolicy(`all-${index}`, madeUp(index)));
  t.equal((await scene.scrape()).match(/pods_waiting\{policy="all-/g).length, 30);
});
