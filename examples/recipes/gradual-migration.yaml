# From one node pool to another. Edit the weights from 9:1 through 1:1 to 0:1; pods move one at a time.
apiVersion: group.kubeedge.io/v1alpha1
kind: NodeGroup
metadata: { name: old-pool }
spec:
  matchLabels: { pool: old }
---
apiVersion: group.kubeedge.io/v1alpha1
kind: NodeGroup
metadata: { name: new-pool }
spec:
  matchLabels: { pool: new }
---
apiVersion: policy.kubeedge.io/v1alpha1
kind: PropagationPolicy
metadata: { name: catalog }
spec:
  resourceSelectors:
    - { apiVersion: apps/v1, kind: Deployment, name: catalog }
  placement:
    staticWeightList:
      - { nodeGroupNames: [old-pool], weight: 9 }
      - { nodeGroupNames: [new-pool], weight: 1 }
  rebalance: { maxUnavailable: 1 }
---
apiVersion: apps/v1
kind: Deployment
metadata: { name: catalog }
spec:
  replicas: 10
  selector: { matchLabels: { app: catalog } }
  template:
    metadata:
      labels: { app: catalog }
      annotations: { kube-apportion/require-policy: 'true' }
    spec:
      schedulerName: kube-apportion
      containers: [{ name: catalog, image: nginx, resources: { requests: { cpu: 500m, memory: 1Gi } } }]
