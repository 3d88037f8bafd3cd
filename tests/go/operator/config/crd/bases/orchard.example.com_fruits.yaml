apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: fruits.orchard.example.com
spec:
  group: orchard.example.com
  names: {kind: Fruit, listKind: FruitList, plural: fruits, singular: fruit}
  scope: Namespaced
  versions:
  - name: v1
    served: true
    storage: true
    subresources: {status: {}}
    selectableFields: [{jsonPath: .spec.color}]
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              color: {type: string}
              size: {type: integer, format: int64, minimum: 0}
              tags: {type: array, items: {type: string}}
          status:
            type: object
            properties:
              taste: {type: string}
