apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: oldest
rules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, watch, update]
