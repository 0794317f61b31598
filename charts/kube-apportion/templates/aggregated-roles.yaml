{{- if .Values.rbac.aggregateRoles }}
{{- /* Kubernetes adds view's rules to edit, and edit's to admin. */}}
{{- range $role, $verbs := dict "view" (list "get" "list" "watch") "edit" (list "create" "update" "patch" "delete" "deletecollection") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "kube-apportion.clusterName" $ }}:{{ $role }}
  labels:
    {{- include "kube-apportion.labels" $ | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-{{ $role }}: 'true'
rules:
  - { apiGroups: [policy.kubeedge.io], resources: [propagationpolicies], verbs: {{ toJson $verbs }} }
{{- end }}
{{- end }}
