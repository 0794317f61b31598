# Generated from src/api by `npm run crds`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: propagationpolicies.policy.kubeedge.io
spec:
  group: policy.kubeedge.io
  scope: Namespaced
  names:
    kind: PropagationPolicy
    listKind: PropagationPolicyList
    plural: propagationpolicies
    singular: propagationpolicy
    shortNames:
      - pp
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Balanced
          type: string
          jsonPath: .status.conditions[?(@.type=="Balanced")].status
        - name: Split
          type: string
          jsonPath: .status.split
        - name: Waiting
          type: integer
          jsonPath: .status.waiting
        - name: Misplaced
          type: integer
          jsonPath: .status.misplaced
        - name: Workloads
          type: integer
          jsonPath: .status.workloadCount
          priority: 1
        - name: Message
          type: string
          jsonPath: .status.conditions[?(@.status=="False")].message
          priority: 1
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
      schema:
        openAPIV3Schema:
          description: Splits the replicas of each workload that it selects over node groups, by weight.
          type: object
          required:
            - spec
          properties:
            apiVersion:
              type: string
            kind:
              type: string
            metadata:
              type: object
            spec:
              description: Which workloads to split, and how.
              type: object
              properties:
                resourceSelectors:
                  minItems: 1
                  maxItems: 1000
                  type: array
                  items:
                    type: object
                    properties:
                      apiVersion:
                        type: string
                        minLength: 1
                        description: The workload's API version, such as apps/v1. Only its group is compared.
                      kind:
                        type: string
                        minLength: 1
                        description: Deployment, StatefulSet, Job, CronJob, ReplicaSet, or any kind that owns ReplicaSets. Pod makes
                          one pool of the pods that it matches, and needs name or labelSelector.
                      name:
                        type: string
                        description: One workload's name. If it is set, labelSelector is ignored.
                      namespace:
                        type: string
                        description: Narrows a cluster policy. A namespaced policy can name only its own.
                      labelSelector:
                        description: Selects by the workload's own labels. For kind Pod, those are the pods'.
                        type: object
                        properties:
                          matchLabels:
                            description: Labels that must all have these values.
                            type: object
                            additionalProperties:
                              type: string
                          matchExpressions:
                            description: Requirements that must all be met.
                            maxItems: 64
                            type: array
                            items:
                              type: object
                              properties:
                                key:
                                  type: string
                                  minLength: 1
                                  description: The label's key.
                                operator:
                                  type: string
                                  enum:
                                    - In
                                    - NotIn
                                    - Exists
                                    - DoesNotExist
                                  description: How the label is compared.
                                values:
                                  type: array
                                  items:
                                    type: string
                                  description: The values for In and NotIn.
                              required:
                                - key
                                - operator
                              x-kubernetes-validations:
                                - rule: (self.operator == 'In' || self.operator == 'NotIn') == (has(self.values) && size(self.values) > 0)
                                  message: values must be given for In and NotIn, and left out for Exists and DoesNotExist
                    required:
                      - apiVersion
                      - kind
                  description: The workloads to split. A PropagationPolicy beats a cluster policy. Then a selector by name beats
                    one by labels, which beats one for a whole kind; then the oldest policy wins.
                placement:
                  type: object
                  properties:
                    staticWeightList:
                      minItems: 1
                      maxItems: 100
                      type: array
                      items:
                        type: object
                        properties:
                          nodeGroupNames:
                            minItems: 1
                            maxItems: 20
                            type: array
                            items:
                              type: string
                              minLength: 1
                              maxLength: 253
                            description: The entry's node groups. Several pool their nodes and share its weight.
                            x-kubernetes-list-type: set
                          weight:
                            type: integer
                            minimum: 0
                            maximum: 9007199254740991
                            description: The entry's part of the replicas. At 0 it gets only its minimum, spilled pods, and what is left
                              when every other entry is at its maximum.
                            format: int64
                          minReplicas:
                            type: integer
                            minimum: 0
                            maximum: 2147483647
                            description: A floor that is filled before any weight counts. It is part of the entry's share.
                          maxReplicas:
                            type: integer
                            minimum: 0
                            maximum: 2147483647
                            description: The most pods of one revision that are placed here, spilled ones included.
                          containers:
                            maxItems: 20
                            type: array
                            items:
                              type: object
                              properties:
                                name:
                                  type: string
                                  minLength: 1
                                  maxLength: 63
                                  description: The name of one of the pod's containers or init containers.
                                env:
                                  maxItems: 64
                                  type: array
                                  items:
                                    type: object
                                    properties:
                                      name:
                                        type: string
                                        maxLength: 253
                                        pattern: ^[-._a-zA-Z][-._a-zA-Z0-9]*$
                                        description: The variable's name.
                                      value:
                                        type: string
                                        maxLength: 4096
                                        description: Its value.
                                    required:
                                      - name
                                      - value
                                  description: Each replaces the container's variable of that name, or is added.
                                  x-kubernetes-list-type: map
                                  x-kubernetes-list-map-keys:
                                    - name
                                resources:
                                  type: object
                                  properties:
                                    requests:
                                      type: object
                                      additionalProperties:
                                        x-kubernetes-preserve-unknown-fields: true
                                        pattern: ^[+]?([0-9]+([.][0-9]*)?|[.][0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
                                        maxLength: 30
                                        minimum: 0
                                      description: Requests, by resource.
                                    limits:
                                      type: object
                                      additionalProperties:
                                        x-kubernetes-preserve-unknown-fields: true
                                        pattern: ^[+]?([0-9]+([.][0-9]*)?|[.][0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
                                        maxLength: 30
                                        minimum: 0
                                      description: Limits, by resource.
                                  description: Each amount replaces the container's own. The others stay.
                              required:
                                - name
                            description: "Environment variables and resources for this entry's new pods. It needs inject: NodeAffinity."
                            x-kubernetes-list-type: map
                            x-kubernetes-list-map-keys:
                              - name
                        required:
                          - nodeGroupNames
                          - weight
                        x-kubernetes-validations:
                          - rule: "!has(self.minReplicas) || !has(self.maxReplicas) || self.minReplicas <= self.maxReplicas"
                            message: minReplicas must not be above maxReplicas
                      description: The entries that share the replicas. A node in two entries belongs to the first.
                      x-kubernetes-validations:
                        - rule: self.exists(e, e.weight > 0)
                          message: needs at least one weight above 0
                        - rule: self.map(e, size(e.nodeGroupNames)).sum() <= 200
                          message: must name at most 200 node groups
                        - rule: self.all(e, e.nodeGroupNames.all(n, self.exists_one(f, n in f.nodeGroupNames)))
                          message: names a node group twice
                    whenFull:
                      type: string
                      enum:
                        - Wait
                        - Spill
                      description: What a pod does when no entry with a vacant seat has a node for it. Wait, the default, leaves it
                        Pending. Spill places it in another entry.
                    spillAfterSeconds:
                      type: integer
                      minimum: 0
                      maximum: 2147483647
                      description: How long a pod waits before it spills. Under the extender it is counted from the pod's creation,
                        and the default is 0. For a pinned pod it is counted from when the scheduler finds no
                        node, and the default is 300.
                    spillEarly:
                      description: Whether a pinned pod goes on at once when no node can come for it, or when it replaces a running
                        pod and another entry has room. The default is true. With false, it waits all of
                        spillAfterSeconds.
                      type: boolean
                    spillOnScaleUp:
                      description: "With whenFull: Spill. If true, the pinned pods of a scale-up take free room in any entry, as the
                        replacements of lost pods do. Those of a rollout still wait for their own entry's
                        node. The default is false."
                      type: boolean
                    lastTryIn:
                      description: A node group of one of the entries. A Job's pod whose failure would fail the Job goes to that
                        entry.
                      type: string
                      minLength: 1
                      maxLength: 253
                  required:
                    - staticWeightList
                  x-kubernetes-validations:
                    - rule: "!has(self.lastTryIn) || self.staticWeightList.exists(e, self.lastTryIn in e.nodeGroupNames)"
                      message: lastTryIn must name a node group of one of the entries
                  description: Where the pods go.
                inject:
                  type: string
                  enum:
                    - NodeAffinity
                    - SchedulerName
                  description: What the webhook does to the workloads' new pods. NodeAffinity has each pinned to its seat's node
                    groups, which node autoscalers can see. SchedulerName sends each to the scheduler that
                    calls the extender. If absent, pods are left as their template made them.
                rebalance:
                  description: If present, misplaced pods are moved. If absent, no pod that has a node ever is.
                  type: object
                  properties:
                    strategy:
                      type: string
                      enum:
                        - Surge
                        - SurgeOrEvict
                        - Evict
                      description: Surge, the default, starts the replacement first, and leaves alone a workload that cannot surge.
                        SurgeOrEvict evicts the pods of such a workload first, but never its last available
                        one. Evict always evicts the old pod first, even the last one.
                    maxUnavailable:
                      type: integer
                      minimum: 1
                      maximum: 2147483647
                      description: The most pods of one workload that are moved at a time. The default is 1.
                    retryAfterSeconds:
                      type: integer
                      minimum: 1
                      maximum: 2147483647
                      description: The wait between two probes, and after a failed move, where it doubles each time. The default is
                        300.
                    maxConcurrent:
                      type: integer
                      minimum: 1
                      maximum: 500
                      description: The most pods that are moved at a time, among all of the policy's workloads. The default is 10.
                    paused:
                      description: While true, no move starts. Open moves finish, and pods are still placed.
                      type: boolean
                    windows:
                      description: Moves start only while one of these is open. Without any, at any time.
                      maxItems: 20
                      type: array
                      items:
                        type: object
                        properties:
                          schedule:
                            type: string
                            maxLength: 200
                            description: "When the window opens, as a CronJob has it: five fields, or a word such as @daily."
                            pattern: ^\s*(@(yearly|annually|monthly|weekly|daily|midnight|hourly)|([0-9A-Za-z*?/,-]+\s+){4}[0-9A-Za-z*?/,-]+)\s*$
                          duration:
                            type: string
                            maxLength: 200
                            description: How long it stays open, such as 8h or 1h30m.
                            pattern: ^([0-9]+(\.[0-9]+)?[hms])+$
                          timeZone:
                            type: string
                            maxLength: 200
                            description: The schedule's time zone, such as Europe/Berlin. The default is UTC.
                            pattern: ^[A-Za-z][A-Za-z0-9_+-]*([/][A-Za-z0-9_+-]+)*$
                        required:
                          - schedule
                          - duration
                    surgeOnDrain:
                      description: If true, a pod on a node that is cordoned or tainted for removal is moved by surge, also outside
                        the windows.
                      type: boolean
              required:
                - resourceSelectors
                - placement
              x-kubernetes-validations:
                - rule: has(self.inject) && self.inject == 'NodeAffinity' || self.placement.staticWeightList.all(e,
                    !has(e.containers))
                  message: inject must be NodeAffinity where an entry has containers
            status:
              description: What kube-apportion last saw, and what its next leader reads back.
              type: object
              properties:
                observedGeneration:
                  type: integer
                  description: The generation that this status describes.
                  format: int64
                schedulerNames:
                  type: array
                  items:
                    type: string
                  description: The schedulers that call kube-apportion, if it has been told.
                lease:
                  type: object
                  properties:
                    namespace:
                      type: string
                      description: The Lease's namespace.
                    name:
                      type: string
                      description: The Lease's name.
                  description: The Lease of the replica that wrote this status, if replicas elect a leader.
                pinsMinimums:
                  type: boolean
                  description: Rebalancing pins the pods that hold a minimum. An edit of the policy sets it.
                split:
                  type: string
                  description: Placed and desired pods of each entry, for people to read.
                workloadCount:
                  type: integer
                  description: How many workloads the policy governs.
                  format: int64
                desired:
                  type: integer
                  description: Seats among the first `replicas`.
                placed:
                  type: integer
                  description: Pods that are bound to a node.
                ready:
                  type: integer
                  description: Placed pods that are ready.
                waiting:
                  type: integer
                  description: Pods without a node.
                misplaced:
                  type: integer
                  description: Placed pods without a seat among the first `replicas`.
                workloads:
                  type: array
                  items:
                    type: object
                    properties:
                      namespace:
                        type: string
                        description: The workload's namespace, in a cluster policy.
                      kind:
                        type: string
                        description: The workload's kind.
                      name:
                        type: string
                        description: The workload's name.
                      replicas:
                        type: integer
                        description: The replicas that it asks for.
                        format: int64
                      desired:
                        type: integer
                        description: Seats among the first `replicas`.
                      placed:
                        type: integer
                        description: Pods that are bound to a node.
                      ready:
                        type: integer
                        description: Placed pods that are ready.
                      waiting:
                        type: integer
                        description: Pods without a node.
                      misplaced:
                        type: integer
                        description: Placed pods without a seat among the first `replicas`.
                      gated:
                        type: integer
                        description: Pods that are still to be pinned. Absent where pinning is not in use.
                        format: int64
                      pinned:
                        type: integer
                        description: Pods that are pinned to node groups. Absent where pinning is not in use.
                        format: int64
                      entries:
                        type: array
                        items:
                          type: object
                          properties:
                            desired:
                              type: integer
                              description: Seats among the first `replicas`.
                            placed:
                              type: integer
                              description: Pods that are bound to a node.
                            ready:
                              type: integer
                              description: Placed pods that are ready.
                            waiting:
                              type: integer
                              description: Pods without a node.
                            misplaced:
                              type: integer
                              description: Placed pods without a seat among the first `replicas`.
                            name:
                              type: string
                              description: The entry's node groups, joined by +.
                            excluded:
                              type: string
                              description: Why the workload's own constraints give it no seats.
                        description: The counts of each entry, in the policy's order.
                  description: Up to 50 of the workloads, unbalanced ones first.
                conditions:
                  type: array
                  items:
                    type: object
                    properties:
                      type:
                        type: string
                        description: What the condition is about.
                      status:
                        type: string
                        enum:
                          - "True"
                          - "False"
                          - Unknown
                        description: Whether it holds.
                      reason:
                        type: string
                        description: The first cause in one word.
                      message:
                        type: string
                        description: The causes in full.
                      observedGeneration:
                        type: integer
                        description: The generation that it describes.
                        format: int64
                      lastTransitionTime:
                        type: string
                        description: When its status last changed.
                        format: date-time
                    required:
                      - type
                      - status
                      - reason
                      - message
                      - lastTransitionTime
                  description: What is well with the policy, and what is not.
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - type
                causes:
                  type: array
                  items:
                    type: object
                    properties:
                      condition:
                        type: string
                        description: The condition that it is a cause of.
                      reason:
                        type: string
                        description: The cause in one word.
                      workload:
                        type: string
                        description: What it is about, such as a workload. Empty for the policy as a whole.
                      message:
                        type: string
                        description: The cause in full, but for the time with which it may end.
                      at:
                        type: string
                        description: When what the message foretells will happen.
                        format: date-time
                      until:
                        type: string
                        description: When what the message tells of will end.
                        format: date-time
                  description: The causes that only the leader knows, up to 50 of each condition.
                moves:
                  type: array
                  items:
                    type: object
                    properties:
                      workload:
                        type: string
                        description: The workload's kind and name, and in a cluster policy its namespace.
                      pod:
                        type: string
                        description: The old pod's name.
                      strategy:
                        type: string
                        description: Surge or Evict.
                      phase:
                        type: string
                        description: One of Creating, Scheduling, Starting, Evicting, Undoing.
                      nodeGroupNames:
                        type: array
                        items:
                          type: string
                        description: The groups that the replacement is meant for.
                      probe:
                        type: boolean
                        description: It began without room, as only a move of 0.2.0 does.
                      message:
                        type: string
                        description: What the move waits for, or why it is undone.
                  description: The pods that are being moved, at most 50.
                rounds:
                  type: array
                  items:
                    type: object
                    properties:
                      workload:
                        type: string
                        description: The workload's kind and name, and in a cluster policy its namespace.
                      revisionUID:
                        type: string
                        description: The UID of the pods' owner.
                      startedAt:
                        type: string
                        description: When the move began.
                        format: date-time
                      generation:
                        type: integer
                        description: The policy's generation then.
                        format: int64
                      replicas:
                        type: integer
                        description: The owner's replicas then.
                        format: int64
                      expectedMisplaced:
                        type: integer
                        description: How many pods stay misplaced if the move succeeds.
                        format: int64
                      evictions:
                        type: array
                        items:
                          type: object
                          properties:
                            pod:
                              type: string
                              description: The pod's name.
                            uid:
                              type: string
                              description: The pod's UID.
                            node:
                              type: string
                              description: The node on which room is set aside.
                            requests:
                              type: object
                              additionalProperties:
                                type: number
                              description: That room, with CPU in millicores.
                            nodeGroupNames:
                              type: array
                              items:
                                type: string
                              description: The groups that the replacement is meant for.
                            from:
                              type: array
                              items:
                                type: string
                              description: The group that the pod left, or none if it ran outside them all.
                            preempts:
                              description: The room is held by pods of negative priority.
                              type: boolean
                        description: The evicted pods whose replacements are not available yet.
                      unreplacedSince:
                        type: string
                        description: Since when a replacement could have been created, or placed.
                        format: date-time
                      sentBack:
                        description: These pods failed to start, so their replacements go back.
                        type: boolean
                      failures:
                        type: integer
                        description: Failed moves in a row.
                        format: int64
                      retryAt:
                        type: string
                        description: No move starts before this time.
                        format: date-time
                      lastFailure:
                        type: string
                        description: Why the last move failed.
                      drain:
                        description: That move was for a drain. Only then do drains back off too.
                        type: boolean
                  description: Each workload's open evictions, or its back-off from moves.
                failedPins:
                  type: array
                  items:
                    type: object
                    properties:
                      workload:
                        type: string
                        description: The workload's kind and name, and in a cluster policy its namespace.
                      nodeGroupNames:
                        type: array
                        items:
                          type: string
                        description: The pin's node groups.
                      pinHash:
                        type: string
                        description: The hash of its affinity and tolerations.
                      domain:
                        type: string
                        description: The domain of the topology spread that it named.
                      reason:
                        type: string
                        description: One of AutoscalerRefused, TimedOut, Unschedulable.
                      at:
                        type: string
                        description: When a pod with this pin was last replaced.
                        format: date-time
                  description: Up to 200 pins under which a pod lately got no node.
                shortages:
                  type: array
                  items:
                    type: object
                    properties:
                      workload:
                        type: string
                        description: The workload's kind and name.
                      revisionUID:
                        type: string
                        description: The UID of the pods' owner.
                      updatedAt:
                        type: string
                        description: When a pod last waited in vain.
                        format: date-time
                      tried:
                        type: array
                        items:
                          type: object
                          properties:
                            nodeGroupNames:
                              type: array
                              items:
                                type: string
                              description: The pin's node groups.
                            pinHash:
                              type: string
                              description: The hash of its affinity and tolerations.
                            full:
                              type: boolean
                              description: No node had room.
                            refused:
                              description: An autoscaler said that it could add no node.
                              type: boolean
                        description: The pins under which it did.
                      failures:
                        type: integer
                        description: How many times every pin was tried.
                        format: int64
                      reliefs:
                        type: integer
                        description: How many times a pin was tried again.
                        format: int64
                      retryAt:
                        type: string
                        description: When they were all to be tried again.
                        format: date-time
                  description: Left by 0.3.0 or earlier. It is moved to failedPins.
                unpinned:
                  type: array
                  items:
                    type: object
                    properties:
                      workload:
                        type: string
                        description: The workload's kind and name, and in a cluster policy its namespace.
                      revisionUID:
                        type: string
                        description: The UID of the pods' owner.
                      reason:
                        type: string
                        description: Why its pods are let go without a pin, in one word.
                      message:
                        type: string
                        description: The reason in full.
                      retryAt:
                        type: string
                        description: Until this time its pods are let go sooner, and none is moved.
                        format: date-time
                      bypassed:
                        description: Until then the webhook leaves its new pods as they are.
                        type: boolean
                  description: Up to 100 revisions whose pods were let go without a pin.
