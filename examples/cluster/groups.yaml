apiVersion: group.kubeedge.io/v1alpha1
kind: NodeGroup
metadata: { name: spot }
spec:
  matchLabels: { capacity: spot }
---
apiVersion: group.kubeedge.io/v1alpha1
kind: NodeGroup
metadata: { name: on-demand }
spec:
  matchLabels: { capacity: on-demand }
