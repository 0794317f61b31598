image:
  # Required. No image is published: build the Dockerfile, push it, and name it here.
  repository: ''
  # The chart's appVersion if empty.
  tag: ''
  pullPolicy: IfNotPresent
imagePullSecrets: []

# 2 if unset. For a scheduler of your own it is 1 and may be no more, because reservations live in one process.
replicas: null

scheduler:
  # Runs a second, stock kube-scheduler beside the extender. Set false if you configure your own, or use none.
  enabled: true
  # The schedulerName that pods get from inject: SchedulerName, or from their template.
  name: kube-apportion
  image:
    repository: registry.k8s.io/kube-scheduler
    # Such as v1.34.3. The cluster's version if empty.
    tag: ''
  # Requests a second to the API server, which bounds how many pods are bound a second.
  qps: 50
  burst: 100
  extraArgs: []
  # No memory limit: the scheduler holds every pod of the cluster, whole.
  resources:
    requests: { cpu: 100m, memory: 256Mi }

# The kube-apportion container, which also runs the webhook and the controllers.
extender:
  # Set this and scheduler.enabled to false if every policy has inject: NodeAffinity. The container still runs.
  enabled: true
  # error, warn, info, or debug for a line on each decision.
  logLevel: info
  # The most nodes of one group that are passed on for scoring. 0 passes all.
  nodeWindow: 100
  # 5,000 node names take well under 1 MiB. Raise this, with the memory, only for nodeCacheCapable: false.
  maxBodyMiB: 16
  # The JavaScript heap limit. Keep it about 250 MiB under the memory limit.
  heapMiB: 384
  # With scheduler.enabled=false: the schedulers that call the extender. Pods of others are reported.
  schedulerNames: []
  extraArgs: []
  # Enough for 5,000 nodes and 150,000 pods; see docs/performance.md.
  resources:
    requests: { cpu: 100m, memory: 384Mi }
    limits: { memory: 640Mi }

# The admission webhook. It changes no pod until a policy has `inject`.
webhook:
  enabled: true
  # 10250 if unset, which private GKE control planes can reach. On the host network it is the kubelet's, so then 9443.
  port: null
  # For control planes that cannot reach pods, such as EKS with another CNI. The namespace must allow privileged pods.
  hostNetwork: false
  # With Ignore, pods are created unpinned while no replica answers. With Fail they are not created.
  failurePolicy: Ignore
  # Which pods the API server sends. Those of kube-system, of the release's namespace and of AKS's own are never sent.
  namespaceSelector: {}
  objectSelector: {}
  # A Secret of yours with tls.crt and tls.key, for RELEASE-webhook.NAMESPACE.svc. If empty, the replicas make their own.
  secretName: ''
  # With secretName, one of these two makes the API server trust it: the authority as PEM, or an annotation on the
  # webhook configuration such as cert-manager.io/inject-ca-from.
  caBundle: ''
  annotations: {}

rbac:
  # Set false to withhold the right to evict. Rebalancing, and the replacement of a pod that waits under a firm pin,
  # then report that they were refused.
  allowEviction: true
  # Lets the built-in view role read PropagationPolicies, and edit and admin write them. Such a policy beats any cluster
  # policy, and with `inject` gives its pods the tolerations of the node groups that it names.
  aggregateRoles: false

# These three are for scheduler.enabled=false, where the extender is reached over the network.
service:
  # A fixed address, for a scheduler on the host network that cannot resolve cluster names.
  clusterIP: ''
tls:
  # A Secret with tls.crt, tls.key and ca.crt. Only clients with a certificate from that CA are admitted.
  secretName: ''
networkPolicy:
  enabled: false
  # The peers that may reach the extender's port; nobody if empty. The metrics and webhook ports stay open.
  from: []

metrics:
  # Health and metrics, and nothing else.
  port: 10054
  # Both need the Prometheus Operator's CRDs.
  podMonitor:
    enabled: false
    labels: {}
  alerts:
    enabled: false
    labels: {}
  # A ConfigMap for Grafana's dashboard sidecar, which must search the release's namespace.
  dashboard:
    enabled: false
    # What the sidecar looks for. Set a label to null to take it away.
    labels:
      grafana_dashboard: '1'
    # Such as the one that names the dashboard's folder.
    annotations: {}

podAnnotations: {}
podLabels: {}
# If empty, the chart makes a class of priority 1,000,000 for the replicas.
priorityClassName: ''
nodeSelector: {}
tolerations: []
# Replaces the default, which prefers nodes that are not spot, and a different one for each replica.
affinity: {}
