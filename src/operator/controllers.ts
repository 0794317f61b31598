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
import { keepGroupStatus } from '../status/group-status.js';
import { keepPolicyStatus } from '../status/policy-status.js';

// Status must stay small. A shortage that a restart forgets costs its pods one more wait.
const MOST_STORED_SHORTAGES = 200;

/** Starts everything that writes to the cluster. It all stops when the signal aborts. */
export function startControllers(options: Omit<Context, 'recorder'>): void {
  const context = { ...options, recorder: new EventRecorder(options.client, options) };
  const shortages = new StatusField<PolicyRecord, 'shortages'>(
    context,
    context.state.policies,
    'shortages',
    (all) => all.slice(0, MOST_STORED_SHORTAGES),
  );
  const podNotes = new PodNotes(context);
  new Pinner(context, shortages, podNotes);
  new Replacer(context, shortages, podNotes);
  if (!context.noExtender) requeueRefusedPods(context);
  keepDeletionCosts(context);
  keepGroupStatus(context);
  keepPolicyStatus(context, { rebalancer: new Rebalancer(context), podNotes });
}
