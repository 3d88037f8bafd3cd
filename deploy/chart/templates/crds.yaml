{{- /*
Helm never upgrades what is in a chart's crds folder, and an old CRD would drop the fields that a new host
writes. files/crds.yaml is `pintle crds`, with the annotations that keep a CRD when the release is removed.
*/}}
{{- if .Values.crds.install }}
{{- range .Files.Get "files/crds.yaml" | splitList "\n---\n" }}
---
{{ fromYaml . | toYaml }}
{{- end }}
{{- end }}
