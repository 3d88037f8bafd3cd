{{- /*
The host keeps its certificate authority here. RBAC cannot limit a create by name, so the chart makes the Secret.
It must have no `data`: Helm leaves alone only the fields that the chart does not set.
*/}}
{{- if and (.Values.webhooks).enabled (not (.Values.webhooks).certSecret) }}
apiVersion: v1
kind: Secret
metadata: {{- set (include "pintle.metadata" . | fromYaml) "name" (include "pintle.authoritySecret" .) | toYaml | nindent 2 }}
type: Opaque
{{- end }}
