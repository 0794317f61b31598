# Node pools of GKE Standard. A pool has its taint if you gave it, or if GKE made the pool for you.
apiVersion: group.kubeedge.io/v1alpha1
kind: NodeGroup
metadata: { name: spot }
spec:
  matchExpressions:
    - { key: cloud.google.com/gke-provisioning, operator: In, values: [spot, preemptible] }
  podOverrides:
    tolerations:
      - { key: cloud.google.com/gke-spot, value: 'true', effect: NoSchedule }
      - { key: cloud.google.com/gke-preemptible, value: 'true', effect: NoSchedule }
---
apiVersion: group.kubeedge.io/v1alpha1
kind: NodeGroup
metadata: { name: on-demand }
spec:
  matchExpressions:
    - { key: cloud.google.com/gke-spot, operator: NotIn, values: ['true'] }
    - { key: cloud.google.com/gke-preemptible, operator: NotIn, values: ['true'] }
