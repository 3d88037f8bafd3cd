apiVersion: v1
kind: Service
metadata: {{- include "pintle.metadata" . | nindent 2 }}
spec:
  selector: {{- include "pintle.selectorLabels" . | nindent 4 }}
  ports:
    - {name: http, port: {{ .Values.listen.port }}, targetPort: http}
    {{- if (.Values.webhooks).enabled }}
    - {name: webhooks, port: 443, targetPort: webhooks}
    {{- end }}
