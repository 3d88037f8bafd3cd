{{- $address := .Values.listen.address }}
{{- if contains ":" $address }}{{ $address = printf "[%s]" $address }}{{ end }}
{{- /* `helm upgrade --reuse-values` leaves out the values that the installed chart did not have. */}}
{{- $webhooks := .Values.webhooks | default (dict "enabled" false) }}
{{- if and $webhooks.enabled (eq (int $webhooks.port) (int .Values.listen.port)) }}
  {{- fail "webhooks.port must differ from listen.port" }}
{{- end }}
{{- $volumes := list (dict "name" "cache" "emptyDir" .Values.cache) }}
{{- $mounts := list (dict "name" "cache" "mountPath" "/var/cache/pintle") }}
{{- $certDir := "/etc/pintle/webhook" }}
{{- if and $webhooks.enabled $webhooks.certSecret }}
  {{- $volumes = append $volumes (dict "name" "webhook-cert" "secret" (dict "secretName" $webhooks.certSecret)) }}
  {{- $mounts = append $mounts (dict "name" "webhook-cert" "mountPath" $certDir "readOnly" true) }}
{{- end -}}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "pintle.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: {{- include "pintle.selectorLabels" . | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (include "pintle.labels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "pintle.name" . | quote }}
      # They would set variables named PINTLE_*, which is where the host looks for its flags.
      enableServiceLinks: false
      # The preStop sleep, 25 s for passes to end, and time to release the Lease. Webhooks are answered
      # meanwhile, for at least 3 s; then the replica deletes its own Lease, and the last requests get 3 s to end.
      terminationGracePeriodSeconds: {{ $webhooks.enabled | ternary 50 40 }}
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: pintle
          image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - run
            - {{ printf "--listen=%s:%d" $address (int .Values.listen.port) | quote }}
            - --cache-dir=/var/cache/pintle
            - --log-format=json
            # With one replica too, since an upgrade runs two for a while.
            - --leader-elect
            - --lease-name={{ include "pintle.name" . }}
            - --lease-duration={{ .Values.leaseDuration }}
            {{- with .Values.selector }}
            - {{ print "--selector=" . | quote }}
            {{- end }}
            {{- range .Values.namespaces }}
            - --namespace={{ . }}
            {{- end }}
            {{- if .Values.allowUnsigned }}
            - --allow-unsigned
            {{- end }}
            {{- if $webhooks.enabled }}
            - {{ printf "--webhook-listen=%s:%d" $address (int $webhooks.port) | quote }}
            - --webhook-service={{ .Release.Namespace }}/{{ include "pintle.name" . }}
            {{- if $webhooks.certSecret }}
            - --webhook-cert-dir={{ $certDir }}
            {{- else }}
            - --webhook-secret={{ include "pintle.authoritySecret" . }}
            {{- end }}
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env: {{- prepend .Values.extraEnv (dict "name" "PINTLE_LOG" "value" .Values.logLevel) | toYaml | nindent 12 }}
          ports:
            - {name: http, containerPort: {{ .Values.listen.port }}}
            {{- if $webhooks.enabled }}
            - {name: webhooks, containerPort: {{ $webhooks.port }}}
            {{- end }}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          lifecycle:
            # Lookups and webhook requests keep arriving until the Service has dropped the pod.
            preStop:
              sleep: {seconds: 3}
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts: {{- concat $mounts .Values.extraVolumeMounts | toYaml | nindent 12 }}
      volumes: {{- concat $volumes .Values.extraVolumes | toYaml | nindent 8 }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "pintle.selectorLabels" . | nindent 14 }}
      {{- range $field, $value := pick .Values "imagePullSecrets" "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
      {{- if $value }}
      {{- dict $field $value | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
