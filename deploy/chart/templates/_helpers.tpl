{{/* The name of the Deployment, Service, ServiceAccount and Lease. */}}
{{- define "pintle.name" -}}
{{- if contains "pintle" .Release.Name }}{{ .Release.Name }}{{ else }}{{ .Release.Name }}-pintle{{ end -}}
{{- end }}

{{/* Tells releases apart in the names of objects outside their namespace. */}}
{{- define "pintle.qualifiedName" -}}
{{ .Release.Namespace }}:{{ include "pintle.name" . }}
{{- end }}

{{- define "pintle.authoritySecret" -}}
{{ include "pintle.name" . }}-webhook
{{- end }}

{{/* cache.persistence as YAML, if it is on. The defaults are repeated for `helm upgrade --reuse-values`. */}}
{{- define "pintle.persistence" -}}
{{- if ((.Values.cache).persistence).enabled }}
{{- merge (dict) .Values.cache.persistence (dict "accessMode" "ReadWriteOnce" "size" "3Gi" "fsGroup" 65532) | toYaml }}
{{- end }}
{{- end }}

{{/* Not empty if the cache's volume can be mounted on only one node. */}}
{{- define "pintle.onOneNode" -}}
{{- if eq (get (include "pintle.persistence" . | fromYaml) "accessMode") "ReadWriteOnce" }}true{{ end -}}
{{- end }}

{{- define "pintle.cacheClaim" -}}
{{ .Values.cache.persistence.existingClaim | default (printf "%s-cache" (include "pintle.name" .)) }}
{{- end }}

{{/* The default pull Secret's namespace and name as YAML, if there is one. */}}
{{- define "pintle.pullSecret" -}}
{{- if (.Values.pullSecret).name }}
{{- merge (dict) .Values.pullSecret (dict "namespace" .Release.Namespace) | toYaml }}
{{- else if (.Values.pullSecret).namespace }}
{{- fail "pullSecret.namespace needs pullSecret.name" }}
{{- end }}
{{- end }}

{{- define "pintle.selectorLabels" -}}
app.kubernetes.io/name: pintle
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "pintle.labels" -}}
{{ include "pintle.selectorLabels" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* Of an object in the release's namespace. */}}
{{- define "pintle.metadata" -}}
name: {{ include "pintle.name" . | quote }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "pintle.labels" . | nindent 2 }}
{{- end }}

{{/* Takes the root context, a purpose, a namespace (empty for the cluster) and the role's body as YAML. */}}
{{- define "pintle.boundRole" -}}
{{- $root := index . 0 }}
{{- $name := printf "pintle:%s:%s" (index . 1) (include "pintle.qualifiedName" $root) }}
{{- $namespace := index . 2 }}
{{- $kind := empty $namespace | ternary "ClusterRole" "Role" }}
{{- $metadata := dict "name" $name "labels" (include "pintle.labels" $root | fromYaml) }}
{{- if $namespace }}{{ $_ := set $metadata "namespace" $namespace }}{{ end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata: {{- toYaml $metadata | nindent 2 }}
{{ index . 3 | trim }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata: {{- toYaml $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ $name | quote }}}
subjects:
  - kind: ServiceAccount
    namespace: {{ $root.Release.Namespace | quote }}
    name: {{ include "pintle.name" $root | quote }}
{{- end }}
