{{/* What the Deployment's pods and the uninstall hook's have in common. */}}
{{- define "kube-apportion.podSettings" -}}
securityContext:
  runAsNonRoot: true
  {{- /* The scheduler's image would run as root. OpenShift assigns the IDs itself, and refuses any other. */}}
  {{- if not (.Capabilities.APIVersions.Has "security.openshift.io/v1") }}
  runAsUser: 65532
  runAsGroup: 65532
  {{- end }}
  seccompProfile: { type: RuntimeDefault }
{{- range $key := list "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
{{- with index $.Values $key }}
{{ dict $key . | toYaml }}
{{- end }}
{{- end }}
{{- end }}

{{- define "kube-apportion.confined" -}}
{{ dict "allowPrivilegeEscalation" false "readOnlyRootFilesystem" true "capabilities" (dict "drop" (list "ALL")) | toJson }}
{{- end }}

{{- define "kube-apportion.imageName" -}}
{{- $repository := required "image.repository is required: no image is published, so build the Dockerfile, push it, and pass --set image.repository=REGISTRY/kube-apportion" .Values.image.repository }}
{{- if regexMatch ":[^/]*$" $repository }}
{{- fail "image.repository must not end in a tag: put that in image.tag" }}
{{- end -}}
{{ printf "%s:%s" $repository (.Values.image.tag | default .Chart.AppVersion) }}
{{- end }}

{{- define "kube-apportion.image" -}}
image: {{ include "kube-apportion.imageName" . | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
{{- end }}
