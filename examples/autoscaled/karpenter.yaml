# Karpenter and EKS Auto Mode. A NodePool must allow spot, and one on-demand; the same may allow both.
apiVersion: group.kubeedge.io/v1alpha1
kind: NodeGroup
metadata: { name: spot }
spec:
  matchLabels: { karpenter.sh/capacity-type: spot }
---
# Reserved nodes are on-demand nodes that are paid for already.
apiVersion: group.kubeedge.io/v1alpha1
kind: NodeGroup
metadata: { name: on-demand }
spec:
  matchExpressions:
    - { key: karpenter.sh/capacity-type, operator: In, values: [on-demand, reserved] }
