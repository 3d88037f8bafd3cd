# What newer upstream releases change in the ports' kinds, as far as the tests need it. These edits stand in for
# those releases' CRDs unless PINTLE_TEST_CRDS has them. Each is merged into the schema at its path, and null removes.

# ORC v2.6.0
kinds: [Server.openstack.k-orc.cloud]
edits:
  spec.import.filter:
    required: null
    properties:
      availabilityZone: &text {type: string}
      tags: &texts {type: array, items: *text}
      tagsAny: *texts
      notTags: *texts
      notTagsAny: *texts
  spec.resource:
    required: [flavorRef, imageRef, ports]
    properties:
      configDrive: {type: boolean}
      keypairRef: *text
      volumes: {type: array, items: {type: object, properties: {volumeRef: *text}}}
  status.resource:
    properties: {accessIPv4: null, accessIPv6: null}
---
# cluster-api-provider-metal3 v1.13.2
kinds: [Metal3DataTemplate.infrastructure.cluster.x-k8s.io]
edits:
  spec.metaData.fromHostInterfaces:
    properties: {fromBootMAC: {type: boolean}}
  spec.networkData.links.ethernets:
    properties: {name: &text {type: string}}
  spec.networkData.networks.ipv4.routes.gateway:
    properties:
      fromPoolRef: {type: object, properties: {apiGroup: *text, kind: *text, name: *text}}
      fromPoolAnnotation: {type: object, properties: {object: *text, annotation: *text}}
---
# baremetal-operator v0.13.2
kinds: [BareMetalHost.metal3.io]
edits:
  spec:
    properties: {disablePowerOff: {type: boolean}}
