apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: manager-role
rules:
- {apiGroups: [""], resources: [configmaps], verbs: [create, delete, deletecollection, get, list, patch, update, watch]}
- {apiGroups: [""], resources: [namespaces], verbs: [get, list, watch]}
- {apiGroups: [""], resources: [pods, serviceaccounts], verbs: [create, delete, get]}
- {apiGroups: [""], resources: [pods/eviction, serviceaccounts/token], verbs: [create]}
- {apiGroups: [""], resources: [secrets], verbs: [create, get, list, watch]}
- {apiGroups: ["", events.k8s.io], resources: [events], verbs: [create, patch]}
# No server has this group.
- {apiGroups: [absent.example.com], resources: [ghosts], verbs: [create, get, list, watch]}
- {apiGroups: [apps], resources: [deployments], verbs: [create, get, patch]}
- {apiGroups: [apps], resources: [deployments/scale], verbs: [get, patch, update]}
- {apiGroups: [authorization.k8s.io], resources: [selfsubjectaccessreviews], verbs: [create]}
- {apiGroups: [orchard.example.com], resources: [bells, chores, probes, ropes], verbs: [get, list, watch]}
- apiGroups: [orchard.example.com]
  resources: [chores/status, fruits/status, probes/status, trees/status]
  verbs: [get, patch, update]
- apiGroups: [orchard.example.com]
  resources: [fruits]
  verbs: [create, delete, deletecollection, get, list, patch, update, watch]
- {apiGroups: [orchard.example.com], resources: [trees], verbs: [get, list, patch, update, watch]}
- {apiGroups: [orchard.example.com], resources: [trees/finalizers], verbs: [update]}
- {apiGroups: [orchard.example.com], resources: [wakeups], verbs: [create]}
