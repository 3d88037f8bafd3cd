# Each target first installs whichever of its tools the machine lacks; see hack/ensure-tools.

SHELL := bash
export PATH := $(CURDIR)/.tools/env/bin:$(PATH)

# End-to-end tests spend much of their time waiting, so a small machine runs more of them than it has cores.
export RUST_TEST_THREADS ?= $(shell cores=$$(getconf _NPROCESSORS_ONLN); echo $$((cores > 4 ? cores : 4)))

TARGET := $(or $(CARGO_TARGET_DIR),target)
SCRIPTS := .ci/run $(shell find hack -maxdepth 1 -type f) $(wildcard plugins/*/samples/*.sh)

# With the whole workspace selected and an example named, cargo chooses the features that `cargo test` does.
# Anything else compiles hundreds of dependencies a second time.
DEBUG_BUILD := cargo build --workspace --example demo
QUICK_BUILD := $(TARGET)/debug/pintle build --quick

# Filters on test names, as in `make e2e TEST='server_binding:: run::'`.
TEST :=

# Workloads and options for the benchmark, as in `make bench BENCH='restart pass --rounds 5'`.
BENCH :=

.PHONY: build fast demo test e2e test-slow bench bench-tiny host plugins examples go-operator lint cluster-tools test-tools
.NOTPARALLEL:

# The release host, and the shipped plugins as components.
build:
	@hack/ensure-tools rust wasm
	cargo build --release
	$(TARGET)/release/pintle build plugins --out-dir $(TARGET)/plugins

# An optimised host with symbols, for profiling and everyday use: target/fast/pintle.
fast:
	@hack/ensure-tools rust
	cargo build --profile fast

# Pintle at work on a throwaway cluster.
demo: cluster-tools host
	$(QUICK_BUILD) plugins/server-binding --out-dir $(TARGET)/plugins
	$(QUICK_BUILD) tests/fixtures/server-binding-v2 --out-dir $(TARGET)/fixtures
	$(QUICK_BUILD) tests/fixtures/echo --out-dir $(TARGET)/fixtures
	$(TARGET)/debug/examples/demo

# What every change must pass. With PINTLE_TEST_CRDS=DIR, the ports run on upstream's CRDs from DIR.
test: test-tools plugins examples go-operator
	cargo test --workspace --no-fail-fast -- $(TEST)

# Only the end-to-end tests, for the edit loop. Those of other languages need `make examples go-operator` first.
e2e: test-tools plugins
	cargo test --workspace --test e2e -- $(TEST)

# What takes too long for every change.
test-slow: test-tools plugins go-operator bench-tiny
	hack/lint-go tests/go/metal3 tests/go/oldest
	hack/openstack install
	hack/wasi-rustc
	cargo test --workspace --test slow -- --test-threads 1 $(TEST)
	hack/check-packages

# Pintle beside kube-rs and controller-runtime; see docs/performance.md.
bench:
	@hack/ensure-tools kube-apiserver
	hack/bench full $(BENCH)

# The same on a few objects, to keep it working.
bench-tiny: cluster-tools plugins
	$(DEBUG_BUILD) --bins
	hack/bench tiny $(BENCH)

# The debug host.
host:
	@hack/ensure-tools rust wasm
	$(DEBUG_BUILD) --bin pintle

# The shipped plugins, the example operator and the tests' fixtures, without link-time optimisation.
# Tests build projects offline, so their crates are fetched here.
plugins: host
	cargo fetch --locked --target wasm32-unknown-unknown
	$(QUICK_BUILD) plugins --out-dir $(TARGET)/plugins
	$(QUICK_BUILD) examples/pools --out-dir $(TARGET)/examples
	$(QUICK_BUILD) tests/fixtures --out-dir $(TARGET)/fixtures

# The plugin in Python, into target/examples.
examples:
	hack/example-python build

# The tests' Go operator, as a program and as a plugin. The host compiles it here, and not inside a test's deadline.
go-operator: host
	@hack/ensure-tools go
	CGO_ENABLED=0 go build -C tests/go/operator -trimpath -buildvcs=false -o $(abspath $(TARGET))/fixtures/orchard-native ./cmd
	$(TARGET)/debug/pintle build tests/go/operator --out-dir $(TARGET)/fixtures
	$(TARGET)/debug/pintle inspect --cache-dir $(TARGET)/test-cache $(TARGET)/fixtures/orchard.wasm >/dev/null

lint:
	@hack/ensure-tools rust rustfmt clippy shellcheck
	cargo fmt --all --check
	cargo clippy --workspace --all-targets -- -D warnings
	cargo clippy --workspace --test slow -- -D warnings
	shellcheck $(SCRIPTS)
	hack/lint-go guest-sdk/go host/template/go-project tests/go/operator tests/bench/controller-runtime
	hack/example-python lint
	hack/openstack lint

cluster-tools:
	@hack/ensure-tools etcd kube-apiserver kubectl cosign oras crane

test-tools: cluster-tools
	@hack/ensure-tools helm kube-controller-manager
