/** What a probe must ask for, so that a pod can move. An autoscaler adds a node only for a pod that waits. */
import { isEmptySelector } from '../api/selector.js';
import type { PodRecord } from '../objects/pod.js';
import { HOSTNAME } from '../seats/pins.js';
import { asksAtLeast } from '../seats/shape.js';
import { type Demand, demandOf, siblingsOf } from '../shortages/demand.js';
import type { Outlook } from '../shortages/outlook.js';
import type { Governed } from '../split/governed.js';
import { shapeOfReplacement } from '../split/pod-forms.js';
import type { SpreadRule } from './spread.js';

/** One for the pod's move to an entry, or more if all of its groups are short. `forms` are its replacements there. */
export function demandsFor(
  outlook: Outlook,
  { state, policy, revision }: Governed,
  pod: PodRecord,
  forms: readonly PodRecord[],
  rule: SpreadRule | undefined,
): Demand[] {
  const demands = forms.flatMap((form) => {
    const { topologyKey: key = '' } = form.spread ?? {};
    const values = key === HOSTNAME ? [] : (rule?.closed ?? []);
    const within =
      values.length > 0 ? [{ matchExpressions: [{ key, operator: 'NotIn', values }] }] : undefined;
    // Karpenter adds no node for a pod that names hosts.
    const awayFrom = key === HOSTNAME ? siblingsOf(state, revision) : undefined;
    // A group that only lists its nodes cannot grow.
    const growing = (form.pin ?? []).filter((group) => !isEmptySelector(state.groups.get(group)?.spec));
    return growing.map((group) => ({
      ...demandOf(group, shapeOfReplacement(state, revision, pod, group, within), [policy]),
      awayFrom,
    }));
  });
  const isHopeful = ({ group, shape }: Demand): boolean =>
    !outlook.shortagesOf(group).some((one) => asksAtLeast(shape, one.shape));
  const hopeful = demands.find(isHopeful);
  return hopeful ? [hopeful] : demands;
}
