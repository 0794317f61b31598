# For Karpenter beside a managed node group of EKS. Apply it with karpenter.yaml, in place of policy.yaml.
apiVersion: group.kubeedge.io/v1alpha1
kind: NodeGroup
metadata: { name: managed }
spec:
  matchLabels: { eks.amazonaws.com/capacityType: ON_DEMAND }
---
apiVersion: policy.kubeedge.io/v1alpha1
kind: PropagationPolicy
metadata: { name: web }
spec:
  resourceSelectors:
    - { apiVersion: apps/v1, kind: Deployment, name: web }
  inject: NodeAffinity
  placement:
    staticWeightList:
      - { nodeGroupNames: [spot], weight: 7 }
      # One share for both. Karpenter tries the first, and adds a node when neither has room.
      - { nodeGroupNames: [on-demand, managed], weight: 3, minReplicas: 2 }
    whenFull: Spill
    spillAfterSeconds: 300
  rebalance: { maxUnavailable: 1 }
