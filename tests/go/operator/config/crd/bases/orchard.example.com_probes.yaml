apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: probes.orchard.example.com
spec:
  group: orchard.example.com
  names: {kind: Probe, listKind: ProbeList, plural: probes, singular: probe}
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
              row: {type: string}
              args: {type: object, additionalProperties: {type: string}}
          status:
            type: object
            properties:
              results: {type: object, additionalProperties: {type: string}}
