/** On a pod, set by its author: wait until a policy selects the workload. */
export const REQUIRE_POLICY = 'kube-apportion/require-policy';

/** On a pod, set by us: the seat that its deletion cost stands for. It marks that cost as ours. */
export const SEAT = 'kube-apportion/seat';

/** On a pod, set by us: `<fingerprint>/<serial>`. Changing it makes the scheduler try the pod again. */
export const REQUEUE = 'kube-apportion/wake';

export const DELETION_COST = 'controller.kubernetes.io/pod-deletion-cost';

/** The annotations, with their values, by which autoscalers are told to leave a pod running. */
export const DO_NOT_EVICT = [
  ['cluster-autoscaler.kubernetes.io/safe-to-evict', 'false'],
  ['karpenter.sh/do-not-disrupt', 'true'],
  ['karpenter.sh/do-not-evict', 'true'],
] as const;
