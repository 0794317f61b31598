import { requeueRefusedPods } from '../extender/requeue.js';
import { EventRecorder } from '../kube/events.js';
import type { Context } from '../leader/context.js';
import { Notes } from '../leader/notes.js';
import { StatusField } from '../leader/status-field.js';
import { Rebalancer } from '../moves/rebalancer.js';
import { Pinner } from '../pinning/pinner.js';
import { Replacer } from '../pinning/replacer.js';
import { keepDeletionCosts } from '../scale-down/deletion-cost.js';
import type { ProbeSettings } from '../shortages/probe-pods.js';
import { followSupply } from '../shortages/supply.js';
import { keepGroupStatus } from '../status/group-status.js';
import { keepPolicyStatus } from '../status/policy-status.js';

// Status must stay small. A revision's tried pins that a restart forgets cost its pods one more wait.
const MOST_STORED_REVISIONS = 200;

/** Starts everything that writes to the cluster. It all stops when the signal aborts. */
export function startControllers(options: Omit<Context, 'recorder' | 'notes'>, probes: ProbeSettings): void {
  const recorder = new EventRecorder(options.client, options);
  const context = { ...options, recorder, notes: new Notes({ ...options, recorder }) };
  const supply = followSupply(context, probes);
  const triedPins = new StatusField<'shortages'>(context, 'shortages', (all) =>
    all.slice(0, MOST_STORED_REVISIONS),
  );
  new Pinner(context, triedPins, supply.shortages);
  new Replacer(context, triedPins, supply);
  if (!context.noExtender) requeueRefusedPods(context);
  keepDeletionCosts(context);
  keepGroupStatus(context, supply);
  keepPolicyStatus(context, new Rebalancer(context, supply));
}
