apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clusterpropagationpolicies.policy.kubeedge.io
spec:
  group: policy.kubeedge.io
  scope: Cluster
  names:
    kind: ClusterPropagationPolicy
    listKind: ClusterPropagationPolicyList
    plural: clusterpropagationpolicies
    singular: clusterpropagationpolicy
    shortNames: [cpp]
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: { status: {} }
      additionalPrinterColumns:
        - { name: Balanced, type: string, jsonPath: '.status.conditions[?(@.type=="Balanced")].status' }
        - { name: Split, type: string, jsonPath: .status.split }
        - { name: Waiting, type: integer, jsonPath: .status.waiting }
        - { name: Misplaced, type: integer, jsonPath: .status.misplaced }
        - { name: Workloads, type: integer, jsonPath: .status.workloadCount }
        - {
            name: Message,
            type: string,
            jsonPath: '.status.conditions[?(@.status=="False")].message',
            priority: 1,
          }
        - { name: Age, type: date, jsonPath: .metadata.creationTimestamp }
      schema:
        openAPIV3Schema:
          description: A default for many namespaces. It splits the replicas of each workload that it selects over node groups, by weight.
          type: object
          required: [spec]
          properties:
            apiVersion: { type: string }
            kind: { type: string }
            metadata: { type: object }
            spec:
              description: Which workloads to split, and how.
              type: object
              required: [resourceSelectors, placement, namespaceSelector]
              properties:
                namespaceSelector:
                  description: >-
                    The namespaces to cover, by their labels. Empty means all. kube-system, kube-apportion's own
                    namespace and those marked kube-apportion/ignore are never covered.
                  type: object
                  properties:
                    matchLabels:
                      description: Labels that must all be present, with these values.
                      type: object
                      additionalProperties: { type: string }
                    matchExpressions:
                      description: Requirements on labels that must all be met.
                      type: array
                      maxItems: 64
                      items:
                        type: object
                        required: [key, operator]
                        x-kubernetes-validations:
                          - rule: "(self.operator == 'In' || self.operator == 'NotIn') == (has(self.values) && size(self.values) > 0)"
                            message: values must be given for In and NotIn, and left out for Exists and DoesNotExist
                        properties:
                          key: { description: The label's key., type: string, minLength: 1 }
                          operator:
                            description: How the label is compared with the values.
                            type: string
                            enum: [In, NotIn, Exists, DoesNotExist]
                          values:
                            {
                              description: The values for In and NotIn.,
                              type: array,
                              items: { type: string },
                            }
                resourceSelectors:
                  description: >-
                    The workloads to split. Any PropagationPolicy that selects one wins. Among cluster policies, a selector
                    by name beats one by labels, which beats one for a whole kind; then the oldest policy wins.
                  type: array
                  minItems: 1
                  maxItems: 1000
                  items:
                    type: object
                    required: [apiVersion, kind]
                    properties:
                      apiVersion:
                        description: The workload's API version, such as apps/v1. Only its group is compared.
                        type: string
                        minLength: 1
                      kind:
                        description: Deployment, StatefulSet, Job, CronJob, ReplicaSet, or any kind that owns ReplicaSets.
                        type: string
                        minLength: 1
                      name:
                        {
                          description: "One workload's name. If it is set, labelSelector is ignored.",
                          type: string,
                        }
                      namespace:
                        description: If set, only workloads of this namespace are selected.
                        type: string
                      labelSelector:
                        description: Selects by the workload's own labels, not those of its pods.
                        type: object
                        properties:
                          matchLabels:
                            description: Labels that must all be present, with these values.
                            type: object
                            additionalProperties: { type: string }
                          matchExpressions:
                            description: Requirements on labels that must all be met.
                            type: array
                            maxItems: 64
                            items:
                              type: object
                              required: [key, operator]
                              x-kubernetes-validations:
                                - rule: "(self.operator == 'In' || self.operator == 'NotIn') == (has(self.values) && size(self.values) > 0)"
                                  message: values must be given for In and NotIn, and left out for Exists and DoesNotExist
                              properties:
                                key: { description: The label's key., type: string, minLength: 1 }
                                operator:
                                  description: How the label is compared with the values.
                                  type: string
                                  enum: [In, NotIn, Exists, DoesNotExist]
                                values:
                                  {
                                    description: The values for In and NotIn.,
                                    type: array,
                                    items: { type: string },
                                  }
                placement:
                  description: Where the pods go.
                  type: object
                  required: [staticWeightList]
                  properties:
                    staticWeightList:
                      description: The entries that share the replicas. A node in two entries belongs to the first.
                      type: array
                      minItems: 1
                      maxItems: 100
                      x-kubernetes-validations:
                        - rule: self.exists(e, e.weight > 0)
                          message: needs at least one weight above 0
                        - rule: self.map(e, size(e.nodeGroupNames)).sum() <= 200
                          message: must name at most 200 node groups
                        - rule: self.all(e, e.nodeGroupNames.all(n, self.exists_one(f, n in f.nodeGroupNames)))
                          message: names a node group twice
                      items:
                        type: object
                        required: [nodeGroupNames, weight]
                        x-kubernetes-validations:
                          - rule: '!has(self.minReplicas) || !has(self.maxReplicas) || self.minReplicas <= self.maxReplicas'
                            message: minReplicas must not be above maxReplicas
                        properties:
                          nodeGroupNames:
                            description: The entry's node groups. Several pool their nodes and share its weight.
                            type: array
                            minItems: 1
                            maxItems: 20
                            x-kubernetes-list-type: set
                            items: { type: string, minLength: 1, maxLength: 253 }
                          weight:
                            description: >-
                              The entry's part of the replicas. At 0 it gets only its minimum, spilled pods, and
                              what is left when every other entry is at its maximum.
                            type: integer
                            format: int64
                            minimum: 0
                            maximum: 9007199254740991
                          minReplicas:
                            description: A floor that is filled before any weight counts. It is part of the entry's share.
                            type: integer
                            minimum: 0
                            maximum: 2147483647
                          maxReplicas:
                            description: The most pods of one revision that are placed here, spilled ones included.
                            type: integer
                            minimum: 0
                            maximum: 2147483647
                    whenFull:
                      description: >-
                        What a pod does when no entry with a vacant seat has a node for it. Wait, the default,
                        leaves it Pending. Spill places it in another entry.
                      type: string
                      enum: [Wait, Spill]
                    spillAfterSeconds:
                      description: >-
                        How long a pod waits before it spills. Under the extender it is counted from the pod's
                        creation, and the default is 0. For a pinned pod it is counted from when the scheduler finds
                        no node, and the default is 300.
                      type: integer
                      minimum: 0
                      maximum: 2147483647
                inject:
                  description: >-
                    What the webhook does to the workloads' new pods. NodeAffinity has each pinned to its seat's node
                    groups, which node autoscalers can see. SchedulerName sends each to the scheduler that calls the
                    extender. If absent, pods are left as their template made them.
                  type: string
                  enum: [NodeAffinity, SchedulerName]
                rebalance:
                  description: If present, misplaced pods are moved to the entries that are behind. If absent, no pod that has a node ever is.
                  type: object
                  properties:
                    strategy:
                      description: >-
                        Surge starts the replacement first, and leaves alone a workload that cannot surge. Evict evicts
                        the old pod first, even the last one. If absent, a workload surges if it can, and else has pods
                        evicted first, but never its last available one.
                      type: string
                      enum: [Surge, Evict]
                    retryAfterSeconds:
                      description: The wait after a failed move. It doubles with each failure in a row. The default is 300.
                      type: integer
                      minimum: 1
                      maximum: 2147483647
                    maxUnavailable:
                      description: The most pods of one workload that are moved at a time. The default is 1.
                      type: integer
                      minimum: 1
                      maximum: 2147483647
            status:
              description: The split as kube-apportion last saw it. The counts cover every workload.
              type: object
              properties:
                observedGeneration: { description: The generation that this status describes., type: integer }
                schedulerNames:
                  description: The schedulers that call kube-apportion, if it has been told.
                  type: array
                  items: { type: string }
                split:
                  { description: 'Placed and desired pods of each entry, for people to read.', type: string }
                workloadCount: { description: How many workloads the policy governs., type: integer }
                desired: { description: Seats among the first `replicas`., type: integer }
                placed: { description: Pods that are bound to a node., type: integer }
                ready: { description: Placed pods that are ready., type: integer }
                waiting: { description: Pods without a node., type: integer }
                misplaced:
                  { description: Placed pods without a seat among the first `replicas`., type: integer }
                workloads:
                  description: Up to 50 of the workloads, unbalanced ones first.
                  type: array
                  items:
                    type: object
                    properties:
                      namespace: { description: The workload's namespace., type: string }
                      kind: { description: The workload's kind., type: string }
                      name: { description: The workload's name., type: string }
                      replicas: { description: The replicas that it asks for., type: integer }
                      desired: { description: Seats among the first `replicas`., type: integer }
                      placed: { description: Pods that are bound to a node., type: integer }
                      ready: { description: Placed pods that are ready., type: integer }
                      waiting: { description: Pods without a node., type: integer }
                      misplaced:
                        { description: Placed pods without a seat among the first `replicas`., type: integer }
                      gated: { description: Pods that are still to be pinned., type: integer }
                      pinned: { description: Pods that are pinned to node groups., type: integer }
                      entries:
                        description: The counts of each entry, in the policy's order.
                        type: array
                        items:
                          type: object
                          properties:
                            name: { description: "The entry's node groups, joined by +.", type: string }
                            excluded:
                              {
                                description: Why the workload's own constraints give it no seats.,
                                type: string,
                              }
                            desired: { description: Seats among the first `replicas`., type: integer }
                            placed: { description: Pods that are bound to a node., type: integer }
                            ready: { description: Placed pods that are ready., type: integer }
                            waiting: { description: Pods without a node., type: integer }
                            misplaced:
                              {
                                description: Placed pods without a seat among the first `replicas`.,
                                type: integer,
                              }
                ownNamespace:
                  { description: 'Where kube-apportion runs, which no cluster policy covers.', type: string }
                leftAloneCount:
                  { description: How many workloads the policy selects and does not place., type: integer }
                leftAlone:
                  description: Up to 50 of those, first the ones whose own constraints are the cause.
                  type: array
                  items:
                    type: object
                    properties:
                      namespace: { description: The workload's namespace., type: string }
                      kind: { description: The workload's kind., type: string }
                      name: { description: The workload's name., type: string }
                      reason:
                        {
                          description: 'NoNodeFits, OnlyCappedEntries, OptedOut or Superseded.',
                          type: string,
                        }
                      message: { description: The reason in full., type: string }
                conditions:
                  description: Valid, GroupsReady, Selecting, Scheduled, ScaleDownOrdered, MinimumsMet, Balanced, WorkloadsFit and Rebalancing.
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    type: object
                    required: [type, status, reason, message, lastTransitionTime]
                    properties:
                      type: { description: What the condition is about., type: string }
                      status:
                        { description: Whether it holds., type: string, enum: ['True', 'False', Unknown] }
                      reason: { description: The first cause in one word., type: string }
                      message: { description: The causes in full., type: string }
                      observedGeneration: { description: The generation that it describes., type: integer }
                      lastTransitionTime:
                        { description: When its status last changed., type: string, format: date-time }
                moves:
                  description: The pods that are being moved, at most 50.
                  type: array
                  items:
                    type: object
                    properties:
                      workload: { description: "The workload's namespace, kind and name.", type: string }
                      pod: { description: The old pod's name., type: string }
                      strategy: { description: Surge or Evict., type: string }
                      phase:
                        { description: 'Creating, Scheduling, Starting, Evicting or Undoing.', type: string }
                      nodeGroupNames:
                        description: The groups that the replacement is meant for.
                        type: array
                        items: { type: string }
                      probe:
                        {
                          description: 'No node had room, so the replacement asks an autoscaler for one.',
                          type: boolean,
                        }
                      message: { description: 'What the move waits for, or why it is undone.', type: string }
                rounds:
                  description: Evictions in progress and back-offs, one item for each workload. They are read back after a restart.
                  type: array
                  items:
                    type: object
                    properties:
                      workload: { description: "The workload's namespace, kind and name.", type: string }
                      revisionUID: { description: The UID of the pods' owner., type: string }
                      startedAt: { description: When the batch began., type: string, format: date-time }
                      generation: { description: The policy's generation then., type: integer }
                      replicas: { description: The owner's replicas then., type: integer }
                      expectedMisplaced:
                        { description: How many pods stay misplaced if the batch succeeds., type: integer }
                      failures: { description: Failed batches in a row., type: integer }
                      lastFailure: { description: Why the last batch failed., type: string }
                      retryAt:
                        { description: No batch starts before this time., type: string, format: date-time }
                      unreplacedSince:
                        description: Since when the workload's controller could have created a replacement.
                        type: string
                        format: date-time
                      evictions:
                        description: The evicted pods whose replacements are still to be placed.
                        type: array
                        items:
                          type: object
                          properties:
                            pod: { description: The pod's name., type: string }
                            uid: { description: The pod's UID., type: string }
                            node: { description: The node on which room is set aside., type: string }
                            requests:
                              description: That room, with CPU in millicores.
                              type: object
                              additionalProperties: { type: number }
                            nodeGroupNames:
                              description: The groups that the replacement is meant for.
                              type: array
                              items: { type: string }
                            preempts:
                              { description: The room is held by pods of lower priority., type: boolean }
                shortages:
                  description: Where pinned pods found no node, one item for each revision. They are read back after a restart.
                  type: array
                  items:
                    type: object
                    properties:
                      workload: { description: "The workload's namespace, kind and name.", type: string }
                      revisionUID: { description: The UID of the pods' owner., type: string }
                      updatedAt:
                        { description: When a pod last waited in vain., type: string, format: date-time }
                      tried:
                        description: The pins that the revision's new pods avoid.
                        type: array
                        items:
                          type: object
                          properties:
                            nodeGroupNames:
                              { description: The pin's node groups., type: array, items: { type: string } }
                            pinHash: { description: The hash of its affinity and tolerations., type: string }
                            full:
                              {
                                description: 'No node had room, so it is tried again when one has.',
                                type: boolean,
                              }
                      failures: { description: How many times every pin has been tried., type: integer }
                      retryAt:
                        { description: When they are all tried again., type: string, format: date-time }
