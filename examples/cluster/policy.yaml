# 70% spot, 30% on-demand, at least 2 on-demand.
apiVersion: policy.kubeedge.io/v1alpha1
kind: PropagationPolicy
metadata: { name: web, namespace: shop }
spec:
  resourceSelectors:
    - { apiVersion: apps/v1, kind: Deployment, name: web }
  placement:
    staticWeightList:
      - { nodeGroupNames: [spot], weight: 7 }
      - { nodeGroupNames: [on-demand], weight: 3, minReplicas: 2 }
