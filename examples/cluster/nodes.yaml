# Two spot nodes, two on-demand nodes, and one that is in neither group.
apiVersion: v1
kind: Node
metadata: { name: spot-a, labels: { capacity: spot } }
status:
  allocatable: { cpu: '4', memory: 16Gi, ephemeral-storage: 100Gi, pods: '110' }
  conditions: [{ type: Ready, status: 'True' }]
---
apiVersion: v1
kind: Node
metadata: { name: spot-b, labels: { capacity: spot } }
status:
  allocatable: { cpu: '4', memory: 16Gi, ephemeral-storage: 100Gi, pods: '110' }
  conditions: [{ type: Ready, status: 'True' }]
---
apiVersion: v1
kind: Node
metadata: { name: on-demand-a, labels: { capacity: on-demand } }
status:
  allocatable: { cpu: '4', memory: 16Gi, ephemeral-storage: 100Gi, pods: '110' }
  conditions: [{ type: Ready, status: 'True' }]
---
apiVersion: v1
kind: Node
metadata: { name: on-demand-b, labels: { capacity: on-demand } }
status:
  allocatable: { cpu: '4', memory: 16Gi, ephemeral-storage: 100Gi, pods: '110' }
  conditions: [{ type: Ready, status: 'True' }]
---
apiVersion: v1
kind: Node
metadata: { name: gpu-a, labels: { capacity: reserved } }
status:
  allocatable: { cpu: '4', memory: 16Gi, ephemeral-storage: 100Gi, pods: '110' }
  conditions: [{ type: Ready, status: 'True' }]
