# Two spot nodes, two on-demand nodes, and one that is in neither group.
apiVersion: v1
kind: Node
metadata: { name: spot-a, labels: { karpenter.sh/capacity-type: spot } }
status:
  allocatable: { cpu: '4', memory: 16Gi, ephemeral-storage: 100Gi, pods: '110' }
  conditions: [{ type: Ready, status: 'True' }]
---
apiVersion: v1
kind: Node
metadata: { name: spot-b, labels: { karpenter.sh/capacity-type: spot } }
status:
  allocatable: { cpu: '4', memory: 16Gi, ephemeral-storage: 100Gi, pods: '110' }
  conditions: [{ type: Ready, status: 'True' }]
---
apiVersion: v1
kind: Node
metadata: { name: on-demand-a, labels: { karpenter.sh/capacity-type: on-demand } }
status:
  allocatable: { cpu: '4', memory: 16Gi, ephemeral-storage: 100Gi, pods: '110' }
  conditions: [{ type: Ready, status: 'True' }]
---
apiVersion: v1
kind: Node
metadata: { name: on-demand-b, labels: { karpenter.sh/capacity-type: on-demand } }
status:
  allocatable: { cpu: '4', memory: 16Gi, ephemeral-storage: 100Gi, pods: '110' }
  conditions: [{ type: Ready, status: 'True' }]
---
apiVersion: v1
kind: Node
metadata: { name: gpu-a, labels: { accelerator: gpu } }
status:
  allocatable: { cpu: '4', memory: 16Gi, ephemeral-storage: 100Gi, pods: '110' }
  conditions: [{ type: Ready, status: 'True' }]
