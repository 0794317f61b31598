# Nine of the ten pods are running: spot has its seven, and on-demand has two of its three.
apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: Pod
    metadata: { name: web-10, namespace: shop, labels: { app: web } }
    spec: &spec
      schedulerName: kube-apportion
      containers: [{ name: web, image: nginx, resources: { requests: { cpu: 500m, memory: 1Gi } } }]
  - apiVersion: v1
    kind: Pod
    metadata: { name: web-1, namespace: shop, labels: { app: web } }
    spec: { <<: *spec, nodeName: spot-a }
    status: &running { phase: Running, conditions: [{ type: Ready, status: 'True' }] }
  - apiVersion: v1
    kind: Pod
    metadata: { name: web-2, namespace: shop, labels: { app: web } }
    spec: { <<: *spec, nodeName: spot-b }
    status: *running
  - apiVersion: v1
    kind: Pod
    metadata: { name: web-3, namespace: shop, labels: { app: web } }
    spec: { <<: *spec, nodeName: spot-a }
    status: *running
  - apiVersion: v1
    kind: Pod
    metadata: { name: web-4, namespace: shop, labels: { app: web } }
    spec: { <<: *spec, nodeName: spot-b }
    status: *running
  - apiVersion: v1
    kind: Pod
    metadata: { name: web-5, namespace: shop, labels: { app: web } }
    spec: { <<: *spec, nodeName: spot-a }
    status: *running
  - apiVersion: v1
    kind: Pod
    metadata: { name: web-6, namespace: shop, labels: { app: web } }
    spec: { <<: *spec, nodeName: spot-b }
    status: *running
  - apiVersion: v1
    kind: Pod
    metadata: { name: web-7, namespace: shop, labels: { app: web } }
    spec: { <<: *spec, nodeName: spot-a }
    status: *running
  - apiVersion: v1
    kind: Pod
    metadata: { name: web-8, namespace: shop, labels: { app: web } }
    spec: { <<: *spec, nodeName: on-demand-a }
    status: *running
  - apiVersion: v1
    kind: Pod
    metadata: { name: web-9, namespace: shop, labels: { app: web } }
    spec: { <<: *spec, nodeName: on-demand-b }
    status: *running
