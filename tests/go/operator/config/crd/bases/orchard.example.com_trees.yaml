apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: trees.orchard.example.com
spec:
  group: orchard.example.com
  names: {kind: Tree, listKind: TreeList, plural: trees, singular: tree}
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
              variety: {type: string}
              branches: {type: integer}
              plot: {type: string}
              soil: {type: string}
              timeZone: {type: string}
          status:
            type: object
            properties:
              leaves: {type: integer}
              conditions:
                type: array
                items:
                  type: object
                  properties:
                    type: {type: string}
                    status: {type: string}
                    reason: {type: string}
                    message: {type: string}
                    observedGeneration: {type: integer}
                    lastTransitionTime: {type: string, format: date-time}
  - name: v2
    served: true
    storage: false
    subresources: {status: {}}
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              variety: {type: string}
              branches: {type: integer}
              plot:
                type: object
                properties:
                  field: {type: string}
                  row: {type: string}
              soil: {type: string}
              timeZone: {type: string}
          status:
            type: object
            properties:
              leaves: {type: integer}
              conditions:
                type: array
                items:
                  type: object
                  properties:
                    type: {type: string}
                    status: {type: string}
                    reason: {type: string}
                    message: {type: string}
                    observedGeneration: {type: integer}
                    lastTransitionTime: {type: string, format: date-time}
