{{- if .Values.scheduler.enabled }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "kube-apportion.metadata" . | nindent 2 }}
data:
  config.yaml: |
    {{- include "kube-apportion.schedulerConfig" . | nindent 4 }}
{{- end }}
