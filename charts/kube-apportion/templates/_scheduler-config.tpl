{{/* scheduler-config.yaml, at the top of the repository, gives the reason for each setting. */}}
{{- define "kube-apportion.extenderSettings" -}}
filterVerb: filter
prioritizeVerb: prioritize
preemptVerb: preempt
weight: 5
nodeCacheCapable: true
httpTimeout: 5s
{{- end }}

{{- define "kube-apportion.noSampling" -}}
percentageOfNodesToScore: 100
profiles:
  - schedulerName: {{ . | quote }}
    pluginConfig:
      - name: DefaultPreemption
        args:
          minCandidateNodesPercentage: 100
{{- end }}

{{- define "kube-apportion.schedulerConfig" -}}
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
clientConnection:
  qps: {{ .Values.scheduler.qps | int }}
  burst: {{ .Values.scheduler.burst | int }}
leaderElection:
  leaderElect: true
  resourceNamespace: {{ .Release.Namespace | quote }}
  resourceName: {{ include "kube-apportion.name" . }}-scheduler
{{ include "kube-apportion.noSampling" .Values.scheduler.name }}
extenders:
  - urlPrefix: http://127.0.0.1:10053
    {{- include "kube-apportion.extenderSettings" . | nindent 4 }}
    # Only workloads that opted in come here, and they would rather wait than be placed without weights.
    ignorable: false
{{- end }}
