{{- define "kube-apportion.name" -}}
{{- if contains .Chart.Name .Release.Name }}{{ .Release.Name }}{{ else }}{{ printf "%s-%s" .Release.Name .Chart.Name | trunc 53 | trimSuffix "-" }}{{ end }}
{{- end }}

{{/* Cluster-wide objects carry the namespace, so that releases of one name do not collide. */}}
{{- define "kube-apportion.clusterName" -}}
{{ include "kube-apportion.name" . }}:{{ .Release.Namespace }}
{{- end }}

{{/* This kind's names may have no colon. */}}
{{- define "kube-apportion.webhookConfiguration" -}}
{{ include "kube-apportion.name" . }}.{{ .Release.Namespace }}
{{- end }}

{{- define "kube-apportion.priorityClass" -}}
{{ include "kube-apportion.name" . }}.{{ .Release.Namespace }}
{{- end }}

{{- define "kube-apportion.probePriorityClass" -}}
{{ include "kube-apportion.name" . }}-probe.{{ .Release.Namespace }}
{{- end }}

{{- define "kube-apportion.selector" -}}
app.kubernetes.io/name: {{ .Chart.Name }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "kube-apportion.labels" -}}
{{ include "kube-apportion.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "kube-apportion.metadata" -}}
name: {{ include "kube-apportion.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "kube-apportion.labels" . | nindent 2 }}
{{- end }}
