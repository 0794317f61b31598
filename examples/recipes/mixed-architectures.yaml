# Three quarters on arm64, with a request and a setting of their own. The image must be built for both architectures.
apiVersion: group.kubeedge.io/v1alpha1
kind: NodeGroup
metadata: { name: arm64 }
spec:
  matchLabels: { kubernetes.io/arch: arm64 }
---
apiVersion: group.kubeedge.io/v1alpha1
kind: NodeGroup
metadata: { name: amd64 }
spec:
  matchLabels: { kubernetes.io/arch: amd64 }
---
apiVersion: policy.kubeedge.io/v1alpha1
kind: PropagationPolicy
metadata: { name: encoder }
spec:
  resourceSelectors:
    - { apiVersion: apps/v1, kind: Deployment, name: encoder }
  inject: NodeAffinity
  placement:
    staticWeightList:
      - nodeGroupNames: [arm64]
        weight: 3
        containers:
          - name: encoder
            env: [{ name: THREADS, value: '4' }]
            resources: { requests: { cpu: 700m } }
      - { nodeGroupNames: [amd64], weight: 1 }
    whenFull: Spill
---
apiVersion: apps/v1
kind: Deployment
metadata: { name: encoder }
spec:
  replicas: 8
  selector: { matchLabels: { app: encoder } }
  template:
    metadata:
      labels: { app: encoder }
    spec:
      containers: [{ name: encoder, image: nginx, resources: { requests: { cpu: 500m, memory: 1Gi } } }]
