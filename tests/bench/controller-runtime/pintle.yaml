# For the rows in which this program runs as a plugin.
name: bench-go
rbac: [role.yaml]
crds: [../crd.yaml]
# With no objects to count, it never reports.
env: {BENCH_GROUP: bench.pintle.dev, BENCH_OBJECTS: "0"}
