/** Under Spill, a workload is never worse off than its twin in a cluster without the product. */
import t from 'tap';
import { MINUTE } from '../support/drought.js';
import { groupOf, siteOf } from '../support/test-cluster.js';
import { longestTime, mostReplacements } from '../support/twin/judge.js';
import { scriptOf, STEPS_IN_A_DECK } from '../support/twin/script.js';
import { BOOT_MS, Stage } from '../support/twin/stage.js';
import { APPS, JOB, OWNED, POOL, splitOf } from '../support/twin/workloads.js';

const steps = Number(process.env.SOAK_STEPS ?? STEPS_IN_A_DECK);
const firstSeed = Number(process.env.SOAK_SEED ?? 1);
const seeds = Array.from({ length: Number(process.env.SOAK_SEEDS ?? 6) }, (_, at) => firstSeed + at);

const VOICES = ['karpenter', 'cluster-autoscaler', undefined];
const BESIDE_ROOM_MS = 2000;
// Failed moves and probes back off, by doubling.
const RETURN_MS = 180 * MINUTE;

/** Plays the script in a new cluster, ends the drought, and returns what was sampled. One clock can be stepped at a time. */
async function play(t, name, script, options, check) {
  let played;
  await t.test(name, async (t) => {
    const stage = await Stage.open(t, options);
    await stage.play(script);
    stage.drought.autoscaler.dry.clear();
    // Longer than a drain, a broken watch, or the policy's wait.
    await stage.cluster.pass(8 * MINUTE);
    stage.sample();
    t.notOk(Object.values(stage.samples.at(-1).lacks).some(Boolean), 'in the end it lacks no pod');
    await check?.(t, stage);
    // tap keeps every finished test, so the whole stage would stay in memory.
    played = { samples: stage.samples, leaderless: stage.leaderless };
  });
  return played;
}

async function checkOurs(t, { cluster, sizes, seen }: Stage) {
  for (const app of OWNED) await cluster.expectSplit(splitOf(sizes[app]), app, RETURN_MS);
  const evictions = cluster.proxy.writes(/\/eviction/).filter(({ body }) => !body.includes('dryRun'));
  const evicted = new Set(evictions.map(({ body }) => JSON.parse(body).deleteOptions.preconditions.uid));
  const { sited, ...others } = mostReplacements(cluster.shared.plane.storage, evicted);
  t.same([others[POOL], others[JOB]], [0, 0], "no Job's or pool's pod is replaced");
  t.ok(
    Math.max(...Object.values(others)) <= 1,
    `no other is replaced twice, but with values of its own (${sited})`,
    others,
  );
  const valued = [...seen.values()].filter((pod) => siteOf(pod) && groupOf(pod));
  t.equal(new Set(valued.map(siteOf)).size, 2, 'pods ran with the values of each entry');
  t.same(
    valued.filter((pod) => siteOf(pod) !== groupOf(pod)).map(({ metadata }) => metadata.name),
    [],
    "none ran with another entry's",
  );
}

/** How long more of a workload's lost pods had no node than of its twin's, while a node had room. */
function timeBesideRoom(app, ours, twin) {
  const isWorse = (one, other) => one.hasRoom && one.lost[app] > other.lost[app];
  return longestTime(isWorse, [ours.samples, twin.samples], ours.leaderless);
}

for (const seed of seeds) {
  const source = VOICES[seed % VOICES.length];
  t.test(`${steps} random steps from seed ${seed}, under ${source ?? 'a silent autoscaler'}`, async (t) => {
    const script = scriptOf(String(seed), steps);
    t.teardown(
      () => t.passing() || t.comment(script.map(({ atMs, name }) => `${atMs / 1000} ${name}`).join(', ')),
    );
    const twin = await play(t, 'the twin', script, { source });
    const ours = await play(t, 'with policies', script, { source, placement: {} }, checkOurs);
    for (const app of ours && twin ? APPS : []) {
      const { ms, fromMs } = timeBesideRoom(app, ours, twin);
      t.ok(
        ms <= BESIDE_ROOM_MS,
        `a lost pod of ${app} waits ${ms / 1000} s beside room, from ${fromMs / 1000} s`,
      );
    }
  });
}

t.test('a policy that does not spill early is judged worse', async (t) => {
  const names = [...Array(9).fill('addRoom'), 'loseSpot'];
  const script = names.map((name, at) => ({ name, atMs: MINUTE, seed: `${at}` }));
  const twin = await play(t, 'the twin', script, { source: 'karpenter' });
  const ours = await play(t, 'with policies', script, {
    source: 'karpenter',
    placement: { spillEarly: false },
  });
  const worst = Math.max(...OWNED.map((app) => timeBesideRoom(app, ours, twin).ms));
  t.ok(worst >= BOOT_MS, `by ${worst / 1000} s`);
});
