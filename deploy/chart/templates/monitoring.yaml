{{- if .Values.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata: {{- merge (include "pintle.metadata" . | fromYaml) (pick .Values.serviceMonitor "labels") | toYaml | nindent 2 }}
spec:
  selector:
    matchLabels: {{- include "pintle.selectorLabels" . | nindent 6 }}
  endpoints:
    - {port: http, path: /metrics, interval: {{ .Values.serviceMonitor.interval }}}
{{- end }}
{{- if .Values.prometheusRule.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{- merge (include "pintle.metadata" . | fromYaml) (pick .Values.prometheusRule "labels") | toYaml | nindent 2 }}
spec: {{- .Files.Get "files/alerts.yaml" | nindent 2 }}
{{- end }}
{{- if (.Values.grafanaDashboard).enabled }}
{{- $own := dict "name" (printf "%s-dashboard" (include "pintle.name" .)) "labels" (dict "grafana_dashboard" "1") }}
{{- $chosen := pick .Values.grafanaDashboard "namespace" "labels" | deepCopy }}
{{- with .Values.grafanaDashboard.annotations }}{{ $_ := set $chosen "annotations" . }}{{ end }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{- merge $chosen $own (include "pintle.metadata" . | fromYaml) | toYaml | nindent 2 }}
data:
  pintle.json: {{ .Files.Get "files/dashboard.json" | quote }}
{{- end }}
