apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: ropes.orchard.example.com
spec:
  group: orchard.example.com
  names: {kind: Rope, listKind: RopeList, plural: ropes, singular: rope}
  scope: Namespaced
  versions:
  - name: v1
    served: true
    storage: true
    subresources: {status: {}}
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              target: {type: string}
              volume: {type: integer}
          status:
            type: object
            properties:
              rung: {type: boolean}
