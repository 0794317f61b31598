# Up to six pods on the nodes that are already paid for. The rest, and any that do not fit there,
# go to on-demand and are the first to leave on a scale-down.
apiVersion: group.kubeedge.io/v1alpha1
kind: NodeGroup
metadata: { name: prepaid }
spec:
  matchLabels: { capacity: prepaid }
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
metadata: { name: worker }
spec:
  resourceSelectors:
    - { apiVersion: apps/v1, kind: Deployment, name: worker }
  placement:
    staticWeightList:
      - { nodeGroupNames: [prepaid], weight: 1, maxReplicas: 6 }
      - { nodeGroupNames: [on-demand], weight: 0 }
    whenFull: Spill
---
apiVersion: apps/v1
kind: Deployment
metadata: { name: worker }
spec:
  replicas: 10
  selector: { matchLabels: { app: worker } }
  template:
    metadata:
      labels: { app: worker }
      annotations: { kube-apportion/require-policy: 'true' }
    spec:
      schedulerName: kube-apportion
      containers: [{ name: worker, image: nginx, resources: { requests: { cpu: 500m, memory: 1Gi } } }]
