# One machine and what its data is rendered from. The test adds the owner references and the Metal3Data.
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata: {name: edge}
spec: {paused: false}
---
apiVersion: metal3.io/v1alpha1
kind: BareMetalHost
metadata:
  name: rack1-u7
  labels: {rack: one}
spec: {online: true, bootMACAddress: "52:54:00:12:34:56"}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: Metal3DataTemplate
metadata:
  name: workers
  labels: {cluster.x-k8s.io/cluster-name: edge}
spec:
  clusterName: edge
  metaData:
    strings: [{key: role, value: worker}]
    objectNames: [{key: machine, object: machine}]
    indexes: [{key: hostname, prefix: node-, offset: 10, step: 2}]
    fromLabels: [{key: rack, object: baremetalhost, label: rack}]
    fromHostInterfaces: [{key: mac, fromBootMAC: true}]
    ipAddressesFromPool: [{key: address, name: lan}]
  networkData:
    links:
      ethernets: [{id: eth0, type: phy, mtu: 9000, macAddress: {string: "52:54:00:ab:cd:ef"}}]
    networks:
      ipv4:
        - id: lan
          link: eth0
          ipAddressFromIPPool: lan
          routes: [{network: 0.0.0.0, gateway: {fromIPPool: lan}}]
    services: {dnsFromIPPool: lan}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: Machine
metadata: {name: worker}
spec:
  clusterName: edge
  bootstrap: {dataSecretName: bootstrap}
  infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: Metal3Machine, name: metal}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: Metal3Machine
metadata:
  name: metal
  annotations: {metal3.io/BareMetalHost: lab/rack1-u7}
spec:
  customDeploy: {method: install}
  dataTemplate: {name: workers}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: Metal3DataClaim
metadata: {name: metal}
spec:
  template: {name: workers}
