# Three sites at 2:3:5, each with at least one pod. An offline site's pods wait for it instead of crowding the others.
apiVersion: group.kubeedge.io/v1alpha1
kind: NodeGroup
metadata: { name: north }
spec:
  matchLabels: { site: north }
---
apiVersion: group.kubeedge.io/v1alpha1
kind: NodeGroup
metadata: { name: east }
spec:
  matchLabels: { site: east }
---
apiVersion: group.kubeedge.io/v1alpha1
kind: NodeGroup
metadata: { name: south }
spec:
  matchLabels: { site: south }
---
apiVersion: policy.kubeedge.io/v1alpha1
kind: PropagationPolicy
metadata: { name: gateway }
spec:
  resourceSelectors:
    - { apiVersion: apps/v1, kind: Deployment, name: gateway }
  placement:
    staticWeightList:
      - { nodeGroupNames: [north], weight: 2, minReplicas: 1 }
      - { nodeGroupNames: [east], weight: 3, minReplicas: 1 }
      - { nodeGroupNames: [south], weight: 5, minReplicas: 1 }
---
apiVersion: apps/v1
kind: Deployment
metadata: { name: gateway }
spec:
  replicas: 10
  selector: { matchLabels: { app: gateway } }
  template:
    metadata:
      labels: { app: gateway }
      annotations: { kube-apportion/require-policy: 'true' }
    spec:
      schedulerName: kube-apportion
      containers: [{ name: gateway, image: nginx, resources: { requests: { cpu: 500m, memory: 1Gi } } }]
