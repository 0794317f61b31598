# Spark on spot: the executors of all applications in a namespace are one pool, and the drivers stay on-demand.
# Apply it with the node groups of your platform, from the folder autoscaled.
apiVersion: policy.kubeedge.io/v1alpha1
kind: PropagationPolicy
metadata: { name: spark-executors }
spec:
  resourceSelectors:
    - { apiVersion: v1, kind: Pod, labelSelector: { matchLabels: { spark-role: executor } } }
  inject: NodeAffinity
  placement:
    staticWeightList:
      - { nodeGroupNames: [spot], weight: 8 }
      - { nodeGroupNames: [on-demand], weight: 2 }
    whenFull: Spill
---
# The loss of a driver fails its application.
apiVersion: policy.kubeedge.io/v1alpha1
kind: PropagationPolicy
metadata: { name: spark-drivers }
spec:
  resourceSelectors:
    - { apiVersion: v1, kind: Pod, labelSelector: { matchLabels: { spark-role: driver } } }
  inject: NodeAffinity
  placement:
    staticWeightList:
      - { nodeGroupNames: [on-demand], weight: 1 }
