apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: workers.pools.example.com
spec:
  group: pools.example.com
  scope: Namespaced
  names: {kind: Worker, plural: workers}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: Ready, type: boolean, jsonPath: .status.ready}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            status:
              type: object
              properties:
                ready: {type: boolean}
