# One default for every namespace: 70% spot, 30% on-demand, at least 2 on-demand. See docs/fleet.md.
apiVersion: group.kubeedge.io/v1alpha1
kind: NodeGroup
metadata: { name: spot }
spec: { matchLabels: { capacity: spot } }
---
apiVersion: group.kubeedge.io/v1alpha1
kind: NodeGroup
metadata: { name: on-demand }
spec: { matchLabels: { capacity: on-demand } }
---
apiVersion: policy.kubeedge.io/v1alpha1
kind: ClusterPropagationPolicy
metadata: { name: spot-default }
spec:
  namespaceSelector: {}
  resourceSelectors:
    - { apiVersion: apps/v1, kind: Deployment }
    - { apiVersion: batch/v1, kind: Job } # and so the Jobs of CronJobs
  inject: NodeAffinity
  placement:
    staticWeightList:
      - { nodeGroupNames: [spot], weight: 7 }
      - { nodeGroupNames: [on-demand], weight: 3, minReplicas: 2 }
    whenFull: Spill
