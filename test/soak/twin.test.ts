/** Under Spill, a workload is never worse off than its twin in a cluster without the product. */
import t from 'tap';
import { MINUTE, README_POLICY } from '../support/drought.js';
import { Dice } from '../support/soak/dice.js';
import { groupOf, siteOf } from '../support/test-cluster.js';
import { worstExcess } from '../support/twin/excess.js';
import { scriptOf, STEPS_IN_A_DECK } from '../support/twin/script.js';
import { BOOT_MS, SCAN_MS, Stage } from '../support/twin/stage.js';
import { APPS, OWNED, POOL, splitOf } from '../support/twin/workloads.js';

const steps = Number(process.env.SOAK_STEPS ?? 2 * STEPS_IN_A_DECK);
const seed = process.env.SOAK_SEED ?? '1';

// The twin may find free room, or run on on-demand and lose nothing, where our pod needs a new node. That pod waits a
// scan for the autoscaler's refusal, a moment to be replaced, a scan for the next group's node, and that node's boot.
const REPLACING_MS = 2000;
const TOLD_BOUND_MS = SCAN_MS + REPLACING_MS + SCAN_MS + BOOT_MS;
// If the autoscaler says nothing, the policy's wait takes the place of the first scan.
const SILENT_BOUND_MS = TOLD_BOUND_MS - SCAN_MS + README_POLICY.placement.spillAfterSeconds * 1000;
// Failed moves and probes back off, by doubling.
const RETURN_MS = 180 * MINUTE;

/** Plays the script in a new cluster, ends the drought, and returns the record. One clock can be stepped at a time. */
async function play(t, name, script, options, check) {
  let record;
  await t.test(name, async (t) => {
    const stage = await Stage.open(t, options);
    await stage.play(script);
    stage.drought.autoscaler.dry.clear();
    // Longer than a drain.
    await stage.cluster.pass(3 * MINUTE);
    await check(t, stage);
    record = { samples: stage.samples, endMs: stage.nowMs };
  });
  return record;
}

// Nothing there reads the autoscaler's Events, so one twin serves for every voice.
const playTwin = (t, script) =>
  play(t, 'the twin', script, {}, (t, { samples }) =>
    t.notOk(Object.values(samples.at(-1).lacks).some(Boolean), 'in the end it lacks no pod'),
  );

async function checkOurs(t, { cluster, sizes, seen }: Stage) {
  for (const app of OWNED) await cluster.expectSplit(splitOf(sizes[app]), app, RETURN_MS);
  const removals = cluster.proxy
    .writes(new RegExp(`/pods/${POOL}-`))
    .filter(({ method }) => method !== 'PATCH');
  t.same(removals, [], "no pool's pod is evicted");
  const sited = [...seen.values()].filter((pod) => siteOf(pod) && groupOf(pod));
  t.equal(new Set(sited.map(siteOf)).size, 2, 'pods ran with the values of each entry');
  t.same(
    sited.filter((pod) => siteOf(pod) !== groupOf(pod)).map(({ metadata }) => metadata.name),
    [],
    "none ran with another entry's",
  );
}

const excessesOf = (ours, twin) =>
  APPS.map((app) => worstExcess(app, ours.samples, twin.samples, ours.endMs));

t.test(`${steps} random steps from seed ${seed}`, async (t) => {
  const script = scriptOf(seed, steps);
  t.teardown(
    () => t.passing() || t.comment(script.map(({ atMs, name }) => `${atMs / 1000} ${name}`).join(', ')),
  );
  const twin = await playTwin(t, script);
  for (const [source, boundMs] of [
    [new Dice(seed).pick(['karpenter', 'cluster-autoscaler']), TOLD_BOUND_MS],
    [undefined, SILENT_BOUND_MS],
  ]) {
    const voice = source ?? 'a silent autoscaler';
    const ours = await play(t, `with policies, under ${voice}`, script, { source, placement: {} }, checkOurs);
    for (const { app, ms, fromMs } of ours ? excessesOf(ours, twin) : [])
      t.ok(ms <= boundMs, `under ${voice}, ${app} is at most ${ms / 1000} s behind, from ${fromMs / 1000} s`);
  }
});

t.test('a policy that does not spill early breaks the tight bound, and keeps the other', async (t) => {
  const script = [
    { name: 'loseSpot', atMs: MINUTE, seed },
    { name: 'regainSpot', atMs: 10 * MINUTE, seed },
  ];
  const twin = await playTwin(t, script);
  const options = { source: 'karpenter', placement: { spillEarly: false } };
  const ours = await play(t, 'with policies', script, options, checkOurs);
  const { ms } = excessesOf(ours, twin).find(({ app }) => app === 'web');
  t.ok(ms > TOLD_BOUND_MS && ms <= SILENT_BOUND_MS, `web is ${ms / 1000} s behind`);
});
