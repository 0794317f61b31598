apiVersion: group.kubeedge.io/v1alpha1
kind: NodeGroup
metadata: { name: spot }
spec:
  matchLabels: { karpenter.sh/capacity-type: spot }
---
apiVersion: group.kubeedge.io/v1alpha1
kind: NodeGroup
metadata: { name: on-demand }
spec:
  matchExpressions:
    - { key: karpenter.sh/capacity-type, operator: In, values: [on-demand, reserved] }
