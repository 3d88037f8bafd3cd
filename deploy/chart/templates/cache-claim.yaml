{{- $persistence := include "pintle.persistence" . | fromYaml }}
{{- if and $persistence (not $persistence.existingClaim) }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {{- set (include "pintle.metadata" . | fromYaml) "name" (include "pintle.cacheClaim" .) | toYaml | nindent 2 }}
spec:
  accessModes: [{{ $persistence.accessMode }}]
  {{- with $persistence.storageClass }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests: {storage: {{ $persistence.size }}}
{{- end }}
