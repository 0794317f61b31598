apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: nodegroups.group.kubeedge.io
spec:
  group: group.kubeedge.io
  scope: Cluster
  names:
    { kind: NodeGroup, listKind: NodeGroupList, plural: nodegroups, singular: nodegroup, shortNames: [ng] }
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: { status: {} }
      additionalPrinterColumns:
        - { name: Nodes, type: integer, jsonPath: .status.nodeCount }
        - { name: Ready, type: integer, jsonPath: .status.readyNodeCount }
        - { name: Age, type: date, jsonPath: .metadata.creationTimestamp }
      schema:
        openAPIV3Schema:
          description: A named set of nodes, to which a PropagationPolicy can give a weight.
          type: object
          properties:
            apiVersion: { type: string }
            kind: { type: string }
            metadata: { type: object }
            spec:
              description: >-
                The members are the nodes named here, plus those that match both matchLabels and matchExpressions.
                With no names and no selector the group has no members.
              type: object
              properties:
                nodes:
                  description: Names of nodes that are members whatever their labels.
                  type: array
                  items: { type: string, minLength: 1, maxLength: 253 }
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
                        { description: The values for In and NotIn., type: array, items: { type: string } }
                podOverrides:
                  description: >-
                    Changes to the pods that a policy with inject sends to this group. All but the tolerations need
                    inject: NodeAffinity.
                  type: object
                  properties:
                    tolerations:
                      description: Added to the pod's own.
                      type: array
                      maxItems: 64
                      items:
                        type: object
                        x-kubernetes-validations:
                          - rule: "has(self.key) && self.key != '' || has(self.operator) && self.operator == 'Exists'"
                            message: operator must be Exists without a key
                          - rule: "!has(self.value) || self.value == '' || !has(self.operator) || self.operator != 'Exists'"
                            message: value must be left out for Exists
                          - rule: "!has(self.tolerationSeconds) || has(self.effect) && self.effect == 'NoExecute'"
                            message: effect must be NoExecute with tolerationSeconds
                        properties:
                          key:
                            description: The taint's key. Without it, every taint is tolerated.
                            type: string
                            maxLength: 317
                            pattern: '^(([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$'
                          operator:
                            description: Equal, the default, compares the value too.
                            type: string
                            enum: [Equal, Exists]
                          value:
                            description: The taint's value.
                            type: string
                            pattern: '^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$'
                          effect:
                            description: The taint's effect. Without it, every effect is tolerated.
                            type: string
                            enum: [NoSchedule, PreferNoSchedule, NoExecute]
                          tolerationSeconds:
                            description: How long the pod stays on a node with a NoExecute taint.
                            type: integer
                            format: int64
                            minimum: 0
                            maximum: 9007199254740991
                    labels:
                      description: Added to the pod. A label that it already has is kept.
                      type: object
                      maxProperties: 64
                      x-kubernetes-validations: &keys
                        - rule: "self.all(k, k.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'))"
                          message: each key must be a name of letters, digits, "-", "_" and ".", perhaps after a domain and "/"
                      additionalProperties:
                        type: string
                        pattern: '^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$'
                    annotations:
                      description: Added to the pod. An annotation that it already has is kept.
                      type: object
                      maxProperties: 64
                      x-kubernetes-validations: *keys
                      additionalProperties: { type: string }
                    imageRegistry:
                      description: Replaces the registry of every container's image.
                      type: string
                      maxLength: 253
                      pattern: '^(localhost(:[0-9]+)?|[-a-z0-9]+(([.][-a-z0-9]+)+(:[0-9]+)?|:[0-9]+))([/][-a-z0-9_.]+)*$'
            status:
              description: The members as kube-apportion last saw them.
              type: object
              properties:
                containedNodes:
                  description: The names of the members that exist, sorted.
                  type: array
                  items: { type: string }
                nodeCount: { description: How many members exist., type: integer }
                readyNodeCount: { description: How many members are Ready., type: integer }
                probe:
                  description: Present while probes have brought the group no node. It is read back after a restart.
                  type: object
                  properties:
                    failures: { description: Failed probes in a row., type: integer }
                    startedAt: { description: When the last probe began., type: string, format: date-time }
                    retryAt:
                      { description: No probe starts before this time., type: string, format: date-time }
