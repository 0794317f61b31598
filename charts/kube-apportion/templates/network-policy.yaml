{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "kube-apportion.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "kube-apportion.selector" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{ port: {{ .Values.metrics.port | int }} }]
    {{- with .Values.networkPolicy.from }}
    - ports: [{ port: 10053 }]
      from: {{ toJson . }}
    {{- end }}
{{- end }}
