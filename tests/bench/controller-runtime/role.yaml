apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: bench
rules:
  - {apiGroups: [bench.pintle.dev], resources: [items, items/status], verbs: [get, list, watch, patch]}
  - {apiGroups: [""], resources: [configmaps], verbs: [get, list, watch, create, patch, delete]}
