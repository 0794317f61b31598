# One default for every namespace: each workload keeps one pod on-demand, and nine in ten go to spot. See docs/fleet.md.
# Most services are small, so a floor of 2, or weights of 7:3, would keep most of the CPU off spot.
# Apply it with the node groups of your platform, from the folder autoscaled.
apiVersion: policy.kubeedge.io/v1alpha1
kind: ClusterPropagationPolicy
metadata: { name: spot-default }
spec:
  namespaceSelector:
    matchExpressions:
      # AKS's own namespaces, whose pods the webhook is never sent.
      - { key: kubernetes.azure.com/managedby, operator: NotIn, values: [aks] }
  resourceSelectors:
    - { apiVersion: apps/v1, kind: Deployment }
    - { apiVersion: batch/v1, kind: Job } # and so the Jobs of CronJobs
  inject: NodeAffinity
  placement:
    staticWeightList:
      - { nodeGroupNames: [spot], weight: 9 }
      - { nodeGroupNames: [on-demand], weight: 1, minReplicas: 1 }
    whenFull: Spill
