# The steps of all Argo workflows in a namespace are one pool. For another engine, use a label that all its pods have.
# Apply it with the node groups of your platform, from the folder autoscaled. Give the steps a retry strategy.
apiVersion: policy.kubeedge.io/v1alpha1
kind: PropagationPolicy
metadata: { name: workflows }
spec:
  resourceSelectors:
    - apiVersion: v1
      kind: Pod
      labelSelector:
        matchExpressions: [{ key: workflows.argoproj.io/workflow, operator: Exists }]
  inject: NodeAffinity
  placement:
    staticWeightList:
      - { nodeGroupNames: [spot], weight: 7 }
      - { nodeGroupNames: [on-demand], weight: 3 }
    whenFull: Spill
