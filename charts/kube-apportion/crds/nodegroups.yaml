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
