{{- define "kube-apportion.name" -}}
{{- if contains .Chart.Name .Release.Name }}{{ .Release.Name }}{{ else }}{{ printf "%s-%s" .Release.Name .Chart.Name | trunc 53 | trimSuffix "-" }}{{ end }}
{{- end }}

{{/* Cluster-wide objects carry the namespace, so that releases of one name do not collide. */}}
{{- define "kube-apportion.clusterName" -}}
{{ include "kube-apportion.name" . }}:{{ .Release.Namespace }}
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

{{- define "kube-apportion.replicas" -}}
{{- $replicas := ternary (ternary 2 1 .Values.scheduler.enabled) .Values.replicas (kindIs "invalid" .Values.replicas) | int }}
{{- if and (not .Values.scheduler.enabled) (gt $replicas 1) }}
{{- fail "replicas must be 1 with scheduler.enabled=false: reservations live in one process, and two extenders behind one Service would give out the same seat" }}
{{- end }}
{{- $replicas }}
{{- end }}
