{{- $name := include "kube-apportion.name" . }}
{{- $paired := .Values.scheduler.enabled }}
{{- $tls := .Values.tls.secretName }}
{{- if and $paired $tls }}
{{- fail "tls.secretName is for scheduler.enabled=false: the chart's own scheduler calls the extender over loopback" }}
{{- end }}
{{- $confined := dict "allowPrivilegeEscalation" false "readOnlyRootFilesystem" true "capabilities" (dict "drop" (list "ALL")) }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "kube-apportion.metadata" . | nindent 2 }}
spec:
  replicas: {{ include "kube-apportion.replicas" . }}
  strategy:
    type: RollingUpdate
    rollingUpdate:
      {{- if $paired }}
      maxSurge: 1
      maxUnavailable: 0
      {{- else }}
      # Two extenders behind the Service would give out the same seat, so the old one leaves first.
      maxSurge: 0
      maxUnavailable: 1
      {{- end }}
  selector:
    matchLabels:
      {{- include "kube-apportion.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "kube-apportion.labels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      annotations:
        checksum/config: {{ include "kube-apportion.schedulerConfig" . | sha256sum }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      serviceAccountName: {{ $name }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: { type: RuntimeDefault }
      {{- range $key := list "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
      {{- with index $.Values $key }}
      {{- dict $key . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      {{- if not .Values.affinity }}
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels:
                    {{- include "kube-apportion.selector" . | nindent 20 }}
      {{- end }}
      containers:
        - name: extender
          {{- $repository := required "image.repository is required: no image is published, so build the Dockerfile, push it, and pass --set image.repository=REGISTRY/kube-apportion" .Values.image.repository }}
          {{- if regexMatch ":[^/]*$" $repository }}
          {{- fail "image.repository must not end in a tag: put that in image.tag" }}
          {{- end }}
          image: {{ printf "%s:%s" $repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          command: [kube-apportion, serve]
          args:
            - --host={{ ternary "127.0.0.1" "$(POD_IP)" $paired }}
            - --port=10053
            - --metrics-host=$(POD_IP)
            - --metrics-port={{ .Values.metrics.port | int }}
            - --leader-elect
            - --lease-name={{ $name }}
            - --lease-namespace={{ .Release.Namespace }}
            - --log-level={{ .Values.extender.logLevel }}
            - --node-window={{ .Values.extender.nodeWindow | int }}
            - --max-body-mib={{ .Values.extender.maxBodyMiB | int }}
            {{- range ternary (list .Values.scheduler.name) .Values.extender.schedulerNames $paired }}
            - {{ printf "--scheduler-name=%s" . | quote }}
            {{- end }}
            {{- if $tls }}
            - --tls-cert-file=/etc/kube-apportion/tls.crt
            - --tls-key-file=/etc/kube-apportion/tls.key
            - --tls-client-ca-file=/etc/kube-apportion/ca.crt
            {{- end }}
            {{- range .Values.extender.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            - name: POD_IP
              valueFrom: { fieldRef: { fieldPath: status.podIP } }
            - name: NODE_OPTIONS
              value: --max-old-space-size={{ .Values.extender.heapMiB | int }}
          ports:
            - { name: metrics, containerPort: {{ .Values.metrics.port | int }} }
            {{- if not $paired }}
            - { name: extender, containerPort: 10053 }
            {{- end }}
          readinessProbe:
            httpGet: { path: /readyz, port: metrics }
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            httpGet: { path: /healthz, port: metrics }
            initialDelaySeconds: 5
            timeoutSeconds: 5
          resources: {{ toJson .Values.extender.resources }}
          securityContext: {{ toJson $confined }}
          {{- if $tls }}
          volumeMounts:
            - { name: tls, mountPath: /etc/kube-apportion, readOnly: true }
          {{- end }}
        {{- if $paired }}
        - name: scheduler
          {{- $version := semver .Capabilities.KubeVersion.Version }}
          {{- $tag := .Values.scheduler.image.tag | default (printf "v%d.%d.%d" $version.Major $version.Minor $version.Patch) }}
          image: {{ printf "%s:%s" .Values.scheduler.image.repository $tag | quote }}
          command: [kube-scheduler]
          args:
            - --config=/etc/kube-apportion/config.yaml
            {{- range .Values.scheduler.extraArgs }}
            - {{ quote . }}
            {{- end }}
          readinessProbe:
            httpGet: { path: /healthz, port: 10259, scheme: HTTPS }
            timeoutSeconds: 3
          # This probes the extender. A scheduler whose extender stays dead can place nothing,
          # so it is stopped, and its lease passes to the other replica.
          livenessProbe:
            httpGet: { path: /healthz, port: {{ .Values.metrics.port | int }} }
            initialDelaySeconds: 10
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 4
          resources: {{ toJson .Values.scheduler.resources }}
          securityContext: {{ toJson $confined }}
          volumeMounts:
            - { name: config, mountPath: /etc/kube-apportion, readOnly: true }
      volumes:
        - name: config
          configMap: { name: {{ $name }} }
        {{- else if $tls }}
      volumes:
        - name: tls
          secret: { secretName: {{ quote $tls }} }
        {{- end }}
