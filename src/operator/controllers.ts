import { requeueRefusedPods } from '../extender/requeue.js';
import { EventRecorder } from '../kube/events.js';
import type { Context } from '../leader/context.js';
import { StatusField } from '../leader/status-field.js';
import { Rebalancer } from '../moves/rebalancer.js';
import type { PolicyRecord } from '../objects/custom-resources.js';
import { Pinner } from '../pinning/pinner.js';
import { PodNotes } from '../pinning/pod-notes.js';
import { Replacer } from '../pinning/replacer.js';
import { keepDeletionCosts } from '../scale-down/deletion-cost.js';
import type { ProbeSettings } from '../shortages/probe-pods.js';
import { followSupply } from '../shortages/supply.js';
import { keepGroupStatus } from '../status/group-status.js';
import { keepPolicyStatus } from '../status/policy-status.js';

// Status must stay small. A revision's tried pins that a restart forgets cost its pods one more wait.
const MOST_STORED_REVISIONS = 200;

/** Starts everything that writes to the cluster. It all stops when the signal aborts. */
export function startControllers(options: Omit<Context, 'recorder'>, probes: ProbeSettings): void {
  const context = { ...options, recorder: new EventRecorder(options.client, options) };
  const supply = followSupply(context, probes);
  const triedPins = new StatusField<PolicyRecord, 'shortages'>(
    context,
    context.state.policies,
    'shortages',
    (all) => all.slice(0, MOST_STORED_REVISIONS),
  );
  const podNotes = new PodNotes(context);
  new Pinner(context, triedPins, supply.shortages, podNotes);
  new Replacer(context, triedPins, supply, podNotes);
  if (!context.noExtender) requeueRefusedPods(context);
  keepDeletionCosts(context);
  keepGroupStatus(context, supply);
  keepPolicyStatus(context, { rebalancer: new Rebalancer(context, supply), podNotes });
}
