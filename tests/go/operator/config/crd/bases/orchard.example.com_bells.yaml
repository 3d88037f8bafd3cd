apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: bells.orchard.example.com
spec:
  group: orchard.example.com
  names: {kind: Bell, listKind: BellList, plural: bells, singular: bell}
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
