{{- /*
Helm runs this after it has deleted the release, and with it the webhook configuration, so nothing gates pods any more.
The release's service account is gone too, so the Job has its own.
*/}}
{{- $name := printf "%s-ungate" (include "kube-apportion.name" .) }}
{{- $clusterName := printf "%s:ungate" (include "kube-apportion.clusterName" .) }}
{{- $hook := dict "helm.sh/hook" "post-delete" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  annotations: {{ toJson $hook }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $clusterName }}
  annotations: {{ toJson $hook }}
rules:
  - { apiGroups: [''], resources: [pods], verbs: [list, patch] }
  {{- if .Values.rbac.allowEviction }}
  - { apiGroups: [''], resources: [pods/eviction], verbs: [create] }
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $clusterName }}
  annotations: {{ toJson $hook }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ quote $clusterName }} }
subjects:
  - { kind: ServiceAccount, name: {{ $name }}, namespace: {{ .Release.Namespace | quote }} }
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  annotations: {{ merge (dict "helm.sh/hook-weight" "1") $hook | toJson }}
spec:
  backoffLimit: 3
  template:
    metadata:
      labels: {{ toJson .Values.podLabels }}
      annotations: {{ toJson .Values.podAnnotations }}
    spec:
      serviceAccountName: {{ $name }}
      restartPolicy: Never
      {{- include "kube-apportion.podSettings" . | nindent 6 }}
      containers:
        - name: ungate
          {{- include "kube-apportion.image" . | nindent 10 }}
          command: [kube-apportion, ungate]
          resources: {{ toJson .Values.extender.resources }}
          securityContext: {{ include "kube-apportion.confined" . }}
