{{- define "pintle.role.host" }}
rules:
  # It patches a Plugin only to keep its finalizer there.
  - {apiGroups: [pintle.dev], resources: [plugins], verbs: [get, list, watch, patch]}
  - {apiGroups: [pintle.dev], resources: [plugins/status], verbs: [patch]}
  - {apiGroups: [pintle.dev], resources: [trustpolicies], verbs: [list, watch]}
  - {apiGroups: [pintle.dev], resources: [trustpolicies/status], verbs: [patch]}
  - {apiGroups: [authorization.k8s.io], resources: [selfsubjectaccessreviews], verbs: [create]}
  # To follow a namespaceSelector, and to tell a granted namespace that is gone from one that it may not read.
  - {apiGroups: [""], resources: [namespaces], verbs: [get, list, watch]}
  # To check the callers of /lookup and /explain.
  - {apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create]}
  - {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
{{- end }}

{{- define "pintle.role.plugins" }}
aggregationRule:
  clusterRoleSelectors:
    - matchLabels: {pintle.dev/aggregate-to-host: {{ .Values.rbac.aggregate | quote }}}
{{- end }}

{{- define "pintle.role.lease" }}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [{{ include "pintle.name" . | quote }}]
    verbs: [get, list, watch, update]
  # RBAC cannot limit a create by name.
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
{{- end }}

{{- /* `pintle scaffold` prints the rights on a plugin's webhook configurations and CRDs, by name. */}}
{{- define "pintle.role.webhooks" }}
rules:
  # Each replica has a Lease of its own, under a random name.
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [list, watch, create, patch, delete]}
  {{- if not .Values.webhooks.certSecret }}
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [{{ include "pintle.authoritySecret" . | quote }}]
    verbs: [list, watch, patch]
  {{- end }}
{{- end }}

{{- define "pintle.role.shards" }}
rules:
  # Each replica has a Lease of its own, under a random name, and the shards' are watched by label.
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, list, watch, create, update, patch, delete]}
{{- end }}

{{- define "pintle.role.events" }}
# Events about Plugins, which are cluster-scoped, live in this namespace.
rules:
  - {apiGroups: [""], resources: [events], verbs: [create, patch]}
{{- end -}}

apiVersion: v1
kind: ServiceAccount
metadata: {{- include "pintle.metadata" . | nindent 2 }}
  {{- with (.Values.serviceAccount).annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}

{{- /* The host's own needs are bound directly, so that a new pod need not wait for aggregation. */}}
{{- $roles := dict "host" "" "plugins" "" "lease" .Release.Namespace "events" "default" }}
{{- if (.Values.webhooks).enabled }}{{ $_ := set $roles "webhooks" .Release.Namespace }}{{ end }}
{{- if .Values.shards }}{{ $_ := set $roles "shards" .Release.Namespace }}{{ end }}
{{- range $purpose, $namespace := $roles }}
{{- include "pintle.boundRole" (list $ $purpose $namespace (include (print "pintle.role." $purpose) $)) }}
{{- end }}

{{- $named := dict }}
{{- range list
  (list "secrets" "get" (include "pintle.pullSecret" . | fromYaml | list | compact))
  (list "secrets" "get" .Values.rbac.pullSecrets)
  (list "secrets" "list watch" .Values.rbac.settingsSecrets)
  (list "serviceaccounts" "impersonate" .Values.rbac.serviceAccounts) }}
  {{- $access := dict "apiGroups" (list "") "resources" (list (index . 0)) "verbs" (splitList " " (index . 1)) }}
  {{- range index . 2 }}
    {{- $rule := merge (dict "resourceNames" (list .name)) $access }}
    {{- $_ := set $named .namespace (append (get $named .namespace | default list) $rule) }}
  {{- end }}
{{- end }}
{{- range $namespace, $rules := $named }}
{{- include "pintle.boundRole" (list $ "named" $namespace (dict "rules" $rules | toYaml)) }}
{{- end }}
