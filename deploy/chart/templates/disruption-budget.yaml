{{- /* On one node, an evicted replica cannot start again until the others have left, so a budget would block the drain. */}}
{{- if not (include "pintle.onOneNode" .) }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "pintle.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  # A crashing replica must not block a node's drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "pintle.selectorLabels" . | nindent 6 }}
{{- end }}
