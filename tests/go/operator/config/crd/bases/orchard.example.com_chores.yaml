apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: chores.orchard.example.com
spec:
  group: orchard.example.com
  names: {kind: Chore, listKind: ChoreList, plural: chores, singular: chore}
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
              outcome: {type: string, enum: [requeue, requeueAfter, error, terminal, panic]}
              passes: {type: integer}
          status:
            type: object
            properties:
              passes:
                type: array
                items:
                  type: object
                  properties:
                    at: {type: string, format: date-time}
                    random: {type: array, items: {type: string}}
