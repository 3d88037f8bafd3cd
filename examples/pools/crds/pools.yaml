# `pintle scaffold` and the host write spec.conversion.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: pools.pools.example.com
spec:
  group: pools.example.com
  scope: Namespaced
  names: {kind: Pool, plural: pools}
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
        scale: {specReplicasPath: .spec.replicas, statusReplicasPath: .status.replicas}
      additionalPrinterColumns:
        - {name: Desired, type: integer, jsonPath: .spec.replicas}
        - {name: Ready, type: integer, jsonPath: .status.readyReplicas}
        - {name: Maintenance, type: string, jsonPath: .spec.maintenance}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                replicas: {type: integer, format: int32, minimum: 0, maximum: 100}
                maintenance: {type: string}
            status:
              type: object
              properties:
                replicas: {type: integer, format: int32, minimum: 0}
                readyReplicas: {type: integer, format: int32, minimum: 0}
    - name: v2
      served: true
      storage: false
      subresources:
        status: {}
        scale: {specReplicasPath: .spec.replicas, statusReplicasPath: .status.replicas}
      additionalPrinterColumns:
        - {name: Desired, type: integer, jsonPath: .spec.replicas}
        - {name: Ready, type: integer, jsonPath: .status.readyReplicas}
        - {name: Day, type: string, jsonPath: .spec.maintenance.day}
        - {name: Time, type: string, jsonPath: .spec.maintenance.time}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                replicas: {type: integer, format: int32, minimum: 0, maximum: 100}
                maintenance:
                  type: object
                  required: [day]
                  properties:
                    # In v1 the first space ends the day.
                    day: {type: string, pattern: "^[^ ]*$"}
                    time: {type: string}
            status:
              type: object
              properties:
                replicas: {type: integer, format: int32, minimum: 0}
                readyReplicas: {type: integer, format: int32, minimum: 0}
