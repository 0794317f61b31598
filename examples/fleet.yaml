# One default for every namespace: 70% spot, 30% on-demand, at least 2 on-demand. See docs/fleet.md.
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
      - { nodeGroupNames: [spot], weight: 7 }
      - { nodeGroupNames: [on-demand], weight: 3, minReplicas: 2 }
    whenFull: Spill
