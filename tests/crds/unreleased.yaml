# Edits like those of newer.yaml, but made to upstream's CRDs as well. The fields are invented: they stand for
# whatever a release may add next.
kinds: [Server.openstack.k-orc.cloud]
edits:
  spec:
    properties: {nextSwitch: {type: boolean, default: false}}
  spec.managedOptions:
    properties:
      onDelete: {enum: [delete, detach, shelve]}
---
kinds: [Metal3DataTemplate.infrastructure.cluster.x-k8s.io]
edits:
  spec:
    properties: {nextSwitch: {type: boolean, default: false}}
  # The entries of `indexes` have a field of this name.
  spec.metaData.objectNames:
    properties: {prefix: {type: string}}
---
kinds:
  - Metal3Data.infrastructure.cluster.x-k8s.io
  - BareMetalMachine.infrastructure.cluster.x-k8s.io
  - BareMetalCluster.infrastructure.cluster.x-k8s.io
  - ServerBinding.infrastructure.cluster.x-k8s.io
  - MetalMachine.infrastructure.cluster.x-k8s.io
edits:
  spec:
    properties: {nextSwitch: {type: boolean, default: false}}
---
# One CRD serves two versions of Machine, and the stored one must keep what `v1alpha2` holds.
kinds: [Machine.cluster.x-k8s.io]
edits:
  spec.bootstrap:
    properties: {data: {type: string}}
