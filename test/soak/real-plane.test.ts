// docs/development.md describes it, and how to run a longer one.
import t from 'tap';
import { startPinningPlane } from '../support/pinning-cluster.js';
import { ACTIONS, grow } from '../support/soak/actions.js';
import { Dice } from '../support/soak/dice.js';
import { scriptOf, STEPS_IN_A_DECK } from '../support/soak/script.js';
import { Soak } from '../support/soak/soak.js';
import { act, settle, writesWithin } from '../support/soak/step.js';

const steps = Number(process.env.SOAK_STEPS ?? STEPS_IN_A_DECK);
const seed = process.env.SOAK_SEED ?? '1';
// Longer than the period of any controller's recheck.
const LAST_QUIET_MS = 6000;
const shared = await startPinningPlane(t);

t.test(`${steps} random steps from seed ${seed}`, async (t) => {
  const dice = new Dice(seed);
  const soak = await Soak.start(t, shared, dice);
  const { violations, seen } = soak.invariants;
  const step = async (name: string, actions: () => Promise<unknown>): Promise<void> => {
    const began = Date.now();
    soak.beginStep();
    violations.clear();
    try {
      await actions();
      await settle(soak);
    } finally {
      t.same([...violations], [], `${name} (${Math.round((Date.now() - began) / 1000)} s)`);
    }
  };

  await step('the policies are read', async () => undefined);
  await step('the workloads start', () => grow(soak, dice));
  const script = scriptOf(dice, steps);
  for (const [index, actions] of script.entries())
    await step(`${index + 1}: ${actions.join(', ')}`, () => act(soak, actions, `${seed}/${index}`));
  t.same(await writesWithin(soak, LAST_QUIET_MS), [], 'nothing is written at rest');

  if (steps < STEPS_IN_A_DECK) return;
  t.same(new Set(script.flat()), new Set(Object.keys(ACTIONS)), 'every kind of action was taken');
  t.ok(Object.values(seen).every(Boolean), `each invariant was put to the test: ${JSON.stringify(seen)}`);
});
