name: upstream-metal3-data
rbac: [role.yaml]
