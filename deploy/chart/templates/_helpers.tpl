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
