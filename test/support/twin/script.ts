/** What happens to both clusters, and when. Kinds are dealt from shuffled decks, so that a short run has every one. */
import { isReady } from '../kubelet.js';
import { node } from '../objects.js';
import { Dice } from '../soak/dice.js';
import { drain } from './drain.js';
import type { Stage } from './stage.js';
import { APPS, POOL } from './workloads.js';

const SIZABLE = APPS.filter((app) => app !== 'single');
const WATCHED = [
  'pods',
  'nodes',
  'replicasets',
  'deployments',
  'statefulsets',
  'jobs',
  'cronjobs',
  'nodegroups',
  'propagationpolicies',
  'events',
];
const running = ({ cluster }: Stage, app) => cluster.pods(app).filter(isReady);

/** The two clusters have other pods and nodes, so the same throws pick the like in each, and not the same. */
const ACTIONS = {
  async scale(stage, dice) {
    for (const app of dice.shuffle(SIZABLE).slice(0, 2)) await stage.resize(app, dice.between(2, 12));
  },
  roll: ({ cluster }, dice) =>
    cluster.roll(`v${dice.between(1, 1e6)}`, dice.pick(['web', 'single', 'sited'])),
  async losePods(stage, dice) {
    const [app, count] = [dice.pick(APPS), dice.between(1, 3)];
    for (const { metadata } of dice.shuffle(running(stage, app)).slice(0, count))
      await stage.cluster.api.delete('Pod', metadata.name);
  },
  async finishPods(stage, dice) {
    const status = { phase: 'Succeeded', conditions: [] };
    for (const { metadata } of running(stage, POOL).slice(0, dice.between(1, 4))) {
      await stage.cluster.api.patch('Pod', metadata.name, { status }, '/status');
      await stage.cluster.api.delete('Pod', metadata.name);
    }
  },
  drain(stage, dice) {
    const [pod] = dice.shuffle(running(stage, dice.pick(APPS)));
    if (pod) void drain(stage.cluster, pod.spec.nodeName);
  },
  /** As an autoscaler would. Otherwise spare nodes pile up, and no pod ever waits. */
  async removeEmptyNodes({ cluster: { api } }) {
    const used = new Set((await api.in('').list('Pod')).map(({ spec }) => spec.nodeName));
    for (const { metadata } of await api.list('Node'))
      if (!used.has(metadata.name)) await api.delete('Node', metadata.name);
  },
  reclaim: ({ drought }) => drought.removeNodes(),
  /** The nodes that there are stay. */
  dryUp: ({ drought }) => drought.autoscaler.dry.add('spot'),
  loseSpot: ({ drought }) => drought.reclaim(),
  regainSpot: ({ drought }) => drought.autoscaler.dry.clear(),
  /** As a scale-down of somebody else's would leave it. */
  addRoom: ({ cluster }, dice) =>
    cluster.api.create(node(`on-demand-${dice.between(1e6, 1e9)}`, 'on-demand', dice.between(1, 8))),
  killLeader: (stage) => stage.killLeader(),
  breakWatch: (stage, dice) => stage.breakWatch(dice.pick(WATCHED), dice.pick([10, 60, 400]) * 1000),
} satisfies Record<string, (stage: Stage, dice: Dice) => unknown>;

export interface Step {
  name: keyof typeof ACTIONS;
  /** From the start of the script. */
  atMs: number;
  seed: string;
}

const DECK = [...Object.keys(ACTIONS), 'flap', 'scale', 'scale', 'roll', 'regainSpot', 'addRoom'];
const FAULTS = ['killLeader', 'breakWatch'];
// One step in so many comes together with a fault of ours.
const FAULTY_STEPS = 6;
/** Some steps meet the effects of the one before, and some come after every timer has run out. */
const GAPS_SECONDS = [1, 3, 10, 30, 60, 120, 420];
const FLAPS = 4;

export const STEPS_IN_A_DECK = DECK.length;

export const act = (stage: Stage, { name, seed }: Step) => ACTIONS[name](stage, new Dice(seed));

export function scriptOf(seed: string, length: number): Step[] {
  const dice = new Dice(seed);
  const cards = Array.from({ length: Math.ceil(length / DECK.length) }, () => dice.shuffle(DECK)).flat();
  const script = [];
  let atMs = 0;
  const push = (name) => script.push({ name, atMs, seed: `${seed}/${script.length}` });
  const add = (name, seconds) => {
    atMs += seconds * 1000;
    if (dice.between(1, FAULTY_STEPS) === 1) push(dice.pick(FAULTS));
    push(name);
  };
  for (const card of cards.slice(0, length)) {
    if (card !== 'flap') add(card, dice.pick(GAPS_SECONDS));
    // Spot stays for less time than a node takes to come, or for just enough to start a move.
    for (let flaps = card === 'flap' ? FLAPS : 0; flaps > 0; flaps--) {
      add('regainSpot', dice.between(5, 90));
      add('loseSpot', dice.between(2, 30));
    }
  }
  return script;
}
