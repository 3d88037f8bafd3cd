{{- if (.Values.networkPolicy).enabled }}
{{- $policy := .Values.networkPolicy }}
{{- /* Replicas forward /explain requests to each other. */}}
{{- $replicas := dict "podSelector" (dict "matchLabels" (include "pintle.selectorLabels" . | fromYaml)) }}
{{- $http := list (dict "port" (int .Values.listen.port)) }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "pintle.metadata" . | nindent 2 }}
spec:
  {{- toYaml $replicas | nindent 2 }}
  policyTypes: [Ingress{{ if $policy.egress }}, Egress{{ end }}]
  ingress:
    - ports: {{ toJson $http }}
      from: {{- prepend ($policy.httpFrom | default list) $replicas | toYaml | nindent 8 }}
    {{- if (.Values.webhooks).enabled }}
    - ports: [{port: {{ .Values.webhooks.port }}}]
      {{- with $policy.webhooksFrom }}
      from: {{- toYaml . | nindent 8 }}
      {{- end }}
    {{- end }}
  {{- with $policy.egress }}
  egress: {{- prepend . (dict "to" (list $replicas) "ports" $http) | toYaml | nindent 4 }}
  {{- end }}
{{- end }}
