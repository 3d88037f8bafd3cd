---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: mutating-webhook-configuration
webhooks:
- name: mtree-v1.kb.io
  admissionReviewVersions: [v1]
  clientConfig:
    service: {name: webhook-service, namespace: system, path: /mutate-orchard-example-com-v1-tree}
  failurePolicy: Fail
  sideEffects: None
  rules:
  - {apiGroups: [orchard.example.com], apiVersions: [v1], resources: [trees], operations: [CREATE, UPDATE]}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: validating-webhook-configuration
webhooks:
- name: vtree-v1.kb.io
  admissionReviewVersions: [v1]
  clientConfig:
    service: {name: webhook-service, namespace: system, path: /validate-orchard-example-com-v1-tree}
  failurePolicy: Fail
  sideEffects: None
  rules:
  - {apiGroups: [orchard.example.com], apiVersions: [v1], resources: [trees], operations: [CREATE, UPDATE, DELETE]}
