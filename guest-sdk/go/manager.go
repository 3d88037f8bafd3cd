// Package sdk runs a controller-runtime operator as a Pintle plugin. `pintle build` links it in; no operator imports it.
package sdk

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	_ "unsafe"

	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/webhook"

	"pintle.dev/sdk/kube"
	"pintle.dev/sdk/logs"
	"pintle.dev/sdk/setup"
)

var (
	hasManager, hasOwnClient bool
	started                  = make(chan manager.Manager)
)

// adjust turns off what the host does in the manager's place.
//
//go:linkname adjust pintle.adjust
func adjust(options *manager.Options) error {
	if hasManager {
		return errors.New("a Pintle plugin has one manager")
	}
	hasManager, hasOwnClient, kube.Scheme = true, options.NewClient != nil, options.Scheme
	options.LeaderElection, options.LeaderElectionConfig = false, nil
	options.Metrics.BindAddress, options.HealthProbeBindAddress, options.PprofBindAddress = "0", "", ""
	options.MapperProvider, options.Logger = nil, logs.New()
	if options.BaseContext != nil {
		baseContext = options.BaseContext
	}
	for path := range options.Metrics.ExtraHandlers {
		extraHandler(path)
	}
	// The host's cache gives that anyway. Only later releases have the field.
	if own := options.Client.Cache; own != nil {
		if field := reflect.ValueOf(own).Elem().FieldByName("EnableReadYourWritesConsistency"); field.IsValid() {
			field.SetZero()
		}
	}
	return nil
}

//go:linkname extraHandler pintle.extraHandler
func extraHandler(path string) {
	if strings.HasPrefix(path, "/debug/") {
		path = "/debug/*"
	}
	setup.Warn("the metrics server's handler for %s (%s) is not served", path, setup.Place())
}

//go:linkname add pintle.add
func add(runnable manager.Runnable) error {
	switch runnable.(type) {
	case webhook.Server, *kube.Cache:
		return nil
	}
	name := setup.NameOf(runnable)
	if setup.IsOver {
		return fmt.Errorf("a Pintle plugin cannot add %s to its manager after set-up", name)
	}
	if goType := reflect.TypeOf(runnable); goType.Kind() == reflect.Pointer && strings.HasSuffix(goType.Elem().PkgPath(), "controller-runtime/pkg/internal/controller") {
		own := controllerFor(runnable)
		own.isManaged, own.place = true, setup.Place()
		return nil
	}
	// A second cluster.Cluster, on the same server.
	if cluster, ok := runnable.(interface{ GetCache() cache.Cache }); ok && name == "cluster.cluster" {
		return add(cluster.GetCache())
	}
	setup.Refuse(name, setup.Place(), "a Runnable works in the background, and a plugin runs only while it is called")
	return nil
}

//go:linkname start pintle.start
func start(own manager.Manager) error {
	started <- own
	select {}
}
