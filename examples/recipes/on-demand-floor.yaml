# The first two pods on on-demand, and all the rest on spot.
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
---
apiVersion: policy.kubeedge.io/v1alpha1
kind: PropagationPolicy
metadata: { name: api }
spec:
  resourceSelectors:
    - { apiVersion: apps/v1, kind: Deployment, name: api }
  placement:
    staticWeightList:
      - { nodeGroupNames: [spot], weight: 1 }
      - { nodeGroupNames: [on-demand], weight: 0, minReplicas: 2 }
---
apiVersion: apps/v1
kind: Deployment
metadata: { name: api }
spec:
  replicas: 10
  selector: { matchLabels: { app: api } }
  template:
    metadata:
      labels: { app: api }
      annotations: { kube-apportion/require-policy: 'true' }
    spec:
      schedulerName: kube-apportion
      containers: [{ name: api, image: nginx, resources: { requests: { cpu: 500m, memory: 1Gi } } }]
