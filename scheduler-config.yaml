# For a kube-scheduler whose configuration you own, with `kube-apportion serve` running beside it:
#   kube-scheduler --config=scheduler-config.yaml
# See "Waiting" in docs/lifecycle.md for a flag that has a pod which fitted no node retried sooner.
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration

clientConnection:
  # With --config, kube-scheduler takes its credentials from here. This is kubeadm's path;
  # remove the setting for a scheduler that runs in a pod under a service account.
  kubeconfig: /etc/kubernetes/scheduler.conf

# The scheduler samples nodes before it calls an extender. A sample can miss the one group
# that a pod may use, and the pod would wait although that group has room.
percentageOfNodesToScore: 100

profiles:
  - schedulerName: default-scheduler
    pluginConfig:
      - name: DefaultPreemption
        args:
          # Preemption samples its candidate nodes too.
          minCandidateNodesPercentage: 100

extenders:
  # The address on which `kube-apportion serve` listens by default.
  - urlPrefix: http://127.0.0.1:10053
    # Reserves the pod's seat and passes only that entry's nodes. This is what makes the split exact.
    filterVerb: filter
    # Prefers the emptier group of a pooled entry.
    prioritizeVerb: prioritize
    # Our 0 to 10 is scaled to 100 and multiplied by this, which outweighs the built-in spreading scores.
    weight: 5
    # Without it, preemption kills pods in groups that the preemptor is then refused.
    preemptVerb: preempt
    # Sends node names instead of whole Node objects, which are hundreds of times larger.
    nodeCacheCapable: true
    # kube-apportion waits up to 3 s for its watches to catch up with the scheduler's.
    httpTimeout: 5s
    # This is the cluster's only scheduler, so while the extender is down pods are placed without
    # weights rather than not at all. Set false for a scheduler that serves only weighted workloads.
    ignorable: true
