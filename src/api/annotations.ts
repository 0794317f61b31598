/** On a pod, set by its author: wait until a policy selects the workload. */
export const REQUIRE_POLICY = 'kube-apportion/require-policy';

/** A label or an annotation of a workload, its pod template or a namespace: no cluster policy applies. */
export const IGNORE = 'kube-apportion/ignore';

/** On a pod, set by us: the seat that its deletion cost stands for. It marks that cost as ours. */
export const SEAT = 'kube-apportion/seat';

/** On a pod, set by us: `<fingerprint>/<serial>`. Changing it makes the scheduler try the pod again. */
export const REQUEUE = 'kube-apportion/wake';

/** The scheduling gate that keeps a pod from every scheduler until we have pinned it. */
export const GATE = 'kube-apportion/placement';

/** On a pod, set by us: the node groups that it is pinned to, joined by commas. */
export const NODE_GROUPS = 'kube-apportion/node-groups';

/** On a pod, set by us: `<pod's UID>/<hash of its pin>/<seconds since the epoch>[/<domain>]`. The UID tells it from a copy. */
export const PINNED = 'kube-apportion/pinned';

/** On a pod with an open pin, set by us: the other node groups that it admits, joined by commas. */
export const FALLBACK = 'kube-apportion/fallback';

/** Among those, any node outside the policy's groups. */
export const OUTSIDE = '*';

/** On a pod whose pin is in its `nodeSelector`, set by us: those keys, joined by commas. The others are its own. */
export const SELECTOR_KEYS = 'kube-apportion/selector-keys';
/** On a pod, set by us with its pin: it replaces a pod that was running, so it takes free room in any entry. */
export const URGENT = 'kube-apportion/urgent';

/** On a pod, set by the webhook: `<first group of the entry it proposes>/<hash of that entry's containers>/<random>[/<those that it lacked>]`. */
export const PROPOSED = 'kube-apportion/proposed';

/** On a pod, set by the webhook: it changed nothing else, because the pods before were not stored. */
export const UNCHANGED = 'kube-apportion/unchanged';

export const DELETION_COST = 'controller.kubernetes.io/pod-deletion-cost';

/** Besides `true`, it takes a duration. */
export const DO_NOT_DISRUPT = 'karpenter.sh/do-not-disrupt';

export const SAFE_TO_EVICT = 'cluster-autoscaler.kubernetes.io/safe-to-evict';

/** The annotations, with their values, by which autoscalers are told to leave a pod running. */
export const DO_NOT_EVICT = [
  [SAFE_TO_EVICT, 'false'],
  [DO_NOT_DISRUPT, 'true'],
  ['karpenter.sh/do-not-evict', 'true'],
] as const;

/** The label by which a Deployment tells its ReplicaSets' pods apart. */
export const TEMPLATE_HASH = 'pod-template-hash';

/** A label, set by us on a pod that we have released from its ReplicaSet: the `pod-template-hash` that it had. */
export const RELEASED = 'kube-apportion/released';

/** On a released pod, set by us: its move, as JSON. */
export const MOVE = 'kube-apportion/move';

/** A label, set by us on our placeholders. */
export const PROBE = 'kube-apportion/probe';

/** A label of placeholders. Those that have the same value share no node. */
export const APART = 'kube-apportion/apart';
