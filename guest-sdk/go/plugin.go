package sdk

import (
	"encoding/json"
	"fmt"
	"runtime"
	"slices"

	"pintle.dev/sdk/host"
	"pintle.dev/sdk/kube"
	"pintle.dev/sdk/logs"
	"pintle.dev/sdk/metrics"
	"pintle.dev/sdk/setup"
)

// plugin answers the host's calls.
type plugin struct {
	manifest []byte
	// This instance has had a call.
	isAwake bool
}

func (p *plugin) Call(run func()) {
	defer abortOnPanic()
	if !p.isAwake {
		p.isAwake = true
		wake()
	}
	run()
	metrics.Flush()
}

// wake makes an instance differ from the snapshot where it must.
func wake() {
	reseed()
	fitMemory(host.Limits())
	// Describe has refused any that are invalid.
	if given, err := parseSettings(host.Settings()); err == nil {
		if err := given.apply(); err != nil {
			panic(err)
		}
	}
}

func (p *plugin) Describe(data []byte) ([]byte, error) {
	given, err := parseSettings(data)
	for name := range given.Env {
		if slices.Contains(setup.Variables, name) {
			logs.Warn("set-up read this variable at build time, and settings.env does not change what it saw", "variable", name)
		}
	}
	return p.manifest, err
}

func (*plugin) Reconcile(name string, key host.Key) []byte {
	before := runtime.NumGoroutine()
	result := mustFind(name).pass(requestOf(key))
	warnOfGoroutines(before)
	if result == (outcome{}) {
		return []byte("{}")
	}
	data, err := json.Marshal(result)
	if err != nil {
		panic(err)
	}
	return data
}

func warnOfGoroutines(before int) {
	// Those that are about to end get their turn.
	for turns := 0; runtime.NumGoroutine() > before && turns < 10; turns++ {
		runtime.Gosched()
	}
	if left := runtime.NumGoroutine() - before; left > 0 {
		logs.Warn("the pass has left goroutines behind, which will not run to their end", "count", left)
	}
}

func (*plugin) Map(name string, kind host.Kind, change host.Change) (_ []host.Key, err error) {
	defer failOnPanic(&err)
	return mustFind(name).mapChange(kind, change)
}

func (*plugin) Filter(name string, change host.Change) (_ bool, err error) {
	defer failOnPanic(&err)
	return mustFind(name).wakesOwnKey(change)
}

func (*plugin) Index(kind host.Kind, names []string, object []byte) (_ [][]string, err error) {
	defer failOnPanic(&err)
	return kube.Index(kind, names, object)
}

func (*plugin) Admit(isMutating bool, name string, review []byte) ([]byte, error) {
	return admit(isMutating, name, review)
}

func (*plugin) Convert(crd string, review []byte) ([]byte, error) {
	return serve(conversionPathOf(crd), review)
}

func mustFind(name string) *controller {
	c := controllerNamed(name)
	if c == nil {
		panic(fmt.Sprintf("the operator has no controller %q", name))
	}
	return c
}
