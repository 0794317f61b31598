{{- /* `helm upgrade --reuse-values` from a chart without these values leaves them out. */}}
{{- $dashboard := .Values.metrics.dashboard | default dict }}
{{- if $dashboard.enabled }}
{{- $name := printf "%s-dashboard" (include "kube-apportion.name" .) }}
{{- $labels := dig "labels" (dict "grafana_dashboard" "1") $dashboard }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- merge (dict "name" $name) (include "kube-apportion.metadata" . | fromYaml) (dict "labels" $labels) | toYaml | nindent 2 }}
  {{- with $dashboard.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
data:
  kube-apportion.json: |
    {{- .Files.Get "dashboard.json" | nindent 4 }}
{{- end }}
