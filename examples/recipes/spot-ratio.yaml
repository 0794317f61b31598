# 70% on spot. When spot has no room, wait two minutes, fall back to on-demand, and return when it has.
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
metadata: { name: web }
spec:
  resourceSelectors:
    - { apiVersion: apps/v1, kind: Deployment, name: web }
  placement:
    staticWeightList:
      - { nodeGroupNames: [spot], weight: 7 }
      - { nodeGroupNames: [on-demand], weight: 3 }
    whenFull: Spill
    spillAfterSeconds: 120
  rebalance: { maxUnavailable: 1 }
---
apiVersion: apps/v1
kind: Deployment
metadata: { name: web }
spec:
  replicas: 10
  selector: { matchLabels: { app: web } }
  template:
    metadata:
      labels: { app: web }
      annotations: { kube-apportion/require-policy: 'true' }
    spec:
      schedulerName: kube-apportion
      containers: [{ name: web, image: nginx, resources: { requests: { cpu: 500m, memory: 1Gi } } }]
