apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: wakeups.orchard.example.com
spec:
  group: orchard.example.com
  names: {kind: Wakeup, listKind: WakeupList, plural: wakeups, singular: wakeup}
  scope: Cluster
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              controller: {type: string}
              key: {type: string}
