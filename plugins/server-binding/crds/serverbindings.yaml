# A compact stand-in for Sidero's CRD, for tests and the demo. Do not apply it over a real installation.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: serverbindings.infrastructure.cluster.x-k8s.io
spec:
  group: infrastructure.cluster.x-k8s.io
  scope: Cluster
  names: {kind: ServerBinding, plural: serverbindings}
  versions:
    - name: v1alpha3
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: Ready, type: boolean, jsonPath: .status.ready}
        - {name: MetalMachine, type: string, jsonPath: .spec.metalMachineRef.name}
        - {name: ServerClass, type: string, jsonPath: .spec.serverClassRef.name}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              required: [metalMachineRef]
              properties:
                metalMachineRef: &reference
                  type: object
                  properties:
                    apiVersion: {type: string}
                    kind: {type: string}
                    namespace: {type: string}
                    name: {type: string}
                    uid: {type: string}
                    resourceVersion: {type: string}
                    fieldPath: {type: string}
                serverClassRef: *reference
                hostname: {type: string}
                addresses: {type: array, items: {type: string}}
                siderolink:
                  type: object
                  required: [address, publicKey]
                  properties:
                    address: {type: string}
                    publicKey: {type: string}
            status:
              type: object
              properties:
                ready: {type: boolean}
                conditions:
                  type: array
                  items:
                    type: object
                    required: [type, status, lastTransitionTime]
                    properties:
                      type: {type: string}
                      status: {type: string}
                      severity: {type: string}
                      reason: {type: string}
                      message: {type: string}
                      lastTransitionTime: {type: string, format: date-time}
