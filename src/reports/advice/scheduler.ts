import { fingerprintIn } from '../../extender/fingerprint.js';
import { callsUs, isDefaultScheduler } from '../../seats/placing.js';
import type { Managed } from '../../split/eligibility.js';
import type { Finding } from './finding.js';

/** Adds the likeliest cause of all: that the pod was not pinned, and its scheduler never asked us. */
export function schedulerFinding(
  { query, revision, placing }: Managed,
  found: Finding,
  schedulerNames: readonly string[],
): Finding {
  const { schedulerName, unbound, pin } = query.pod;
  if (pin || unbound?.toPin) return found;
  const injected = placing === 'Redirected' && isDefaultScheduler(schedulerName);
  if (placing === 'Pinned' || (injected && !callsUs(schedulerNames, schedulerName))) {
    const summary = `${found.summary} It was created before its policy had inject, or while the webhook did not answer.`;
    const remedy = revision.adapter.runsToCompletion
      ? []
      : ['Delete the pod or roll the workload to have it placed by the policy.'];
    return { ...found, summary, advice: [...remedy, ...found.advice] };
  }
  if (!callsUs(schedulerNames, schedulerName)) {
    return {
      ...found,
      summary: `${found.summary} Its scheduler, ${schedulerName}, does not call kube-apportion.`,
      advice: [`Set schedulerName: ${schedulerNames[0]} in the pod template.`, ...found.advice],
    };
  }
  const mayNotCallUs = schedulerNames.length === 0 && isDefaultScheduler(schedulerName);
  if (!mayNotCallUs || found.state === 'Placed' || fingerprintIn(unbound?.refusal ?? '')) return found;
  const check = `Check that ${schedulerName} calls kube-apportion. With the Helm chart, set schedulerName: kube-apportion.`;
  return { ...found, advice: [...found.advice, check] };
}
