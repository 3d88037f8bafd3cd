{{- $address := .Values.listen.address }}
{{- if contains ":" $address }}{{ $address = printf "[%s]" $address }}{{ end }}
{{- /* `helm upgrade --reuse-values` leaves out the values that the installed chart did not have. */}}
{{- $webhooks := .Values.webhooks | default (dict "enabled" false) }}
{{- if and $webhooks.enabled (eq (int $webhooks.port) (int .Values.listen.port)) }}
  {{- fail "webhooks.port must differ from listen.port" }}
{{- end }}
{{- $persistence := include "pintle.persistence" . | fromYaml }}
{{- $volumes := list (dict "name" "cache" "emptyDir" (pick (.Values.cache | default dict) "sizeLimit")) }}
{{- if $persistence }}
  {{- $volumes = list (dict "name" "cache" "persistentVolumeClaim" (dict "claimName" (include "pintle.cacheClaim" .))) }}
{{- end }}
{{- $mounts := list (dict "name" "cache" "mountPath" "/var/cache/pintle") }}
{{- $certDir := "/etc/pintle/webhook" }}
{{- if and $webhooks.enabled $webhooks.certSecret }}
  {{- $volumes = append $volumes (dict "name" "webhook-cert" "secret" (dict "secretName" $webhooks.certSecret)) }}
  {{- $mounts = append $mounts (dict "name" "webhook-cert" "mountPath" $certDir "readOnly" true) }}
{{- end }}
{{- $ca := .Values.caBundle | default dict }}
{{- $caDir := "/etc/pintle/roots" }}
{{- if and $ca.configMap $ca.secret }}
  {{- fail "set only one of caBundle.configMap and caBundle.secret" }}
{{- else if or $ca.configMap $ca.secret }}
  {{- $items := list (dict "key" ($ca.key | default "ca.crt") "path" "ca.crt") }}
  {{- $source := dict "configMap" (dict "name" $ca.configMap "items" $items) }}
  {{- if $ca.secret }}{{ $source = dict "secret" (dict "secretName" $ca.secret "items" $items) }}{{ end }}
  {{- $volumes = append $volumes (set $source "name" "pintle-roots") }}
  {{- $mounts = append $mounts (dict "name" "pintle-roots" "mountPath" $caDir "readOnly" true) }}
{{- end }}
{{- $env := list
  (dict "name" "PINTLE_LOG" "value" .Values.logLevel)
  (dict "name" "PINTLE_ADVERTISE_ADDRESS" "valueFrom" (dict "fieldRef" (dict "fieldPath" "status.podIP"))) }}
{{- $placement := pick .Values "imagePullSecrets" "nodeSelector" "tolerations" "affinity" "priorityClassName" | deepCopy }}
{{- /* A pod on another node would wait for the volume for ever, and so would a rolling update. */}}
{{- if include "pintle.onOneNode" . }}
  {{- $required := "requiredDuringSchedulingIgnoredDuringExecution" }}
  {{- $replicas := dict "matchLabels" (include "pintle.selectorLabels" . | fromYaml) }}
  {{- $terms := dig "affinity" "podAffinity" $required list $placement }}
  {{- $terms = append $terms (dict "topologyKey" "kubernetes.io/hostname" "labelSelector" $replicas) }}
  {{- $placement = mergeOverwrite $placement (dict "affinity" (dict "podAffinity" (dict $required $terms))) }}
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
        {{- with $persistence }}
        fsGroup: {{ int .fsGroup }}
        # Otherwise each mount makes the cache writable by the group, and the host discards its compiled code.
        fsGroupChangePolicy: OnRootMismatch
        {{- end }}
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
            {{- with .Values.shards }}
            - --shards={{ int . }}
            {{- end }}
            {{- with .Values.selector }}
            - {{ print "--selector=" . | quote }}
            {{- end }}
            {{- range .Values.namespaces }}
            - --namespace={{ . }}
            {{- end }}
            {{- if .Values.allowUnsigned }}
            - --allow-unsigned
            {{- end }}
            {{- if .Values.logWrites }}
            - --log-writes
            {{- end }}
            {{- range $registry, $mirror := .Values.registryMirrors }}
            - {{ printf "--registry-mirror=%s=%s" $registry $mirror | quote }}
            {{- end }}
            {{- with include "pintle.pullSecret" . | fromYaml }}
            - --pull-secret={{ .namespace }}/{{ .name }}
            {{- end }}
            {{- if or $ca.configMap $ca.secret }}
            - --ca-bundle={{ $caDir }}/ca.crt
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
          env: {{- concat $env .Values.extraEnv | toYaml | nindent 12 }}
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
      {{- range $field, $value := $placement }}
      {{- if $value }}
      {{- dict $field $value | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
