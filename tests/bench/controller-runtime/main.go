// The benchmark's controllers, natively on controller-runtime: one for the Items of each API group in BENCH_GROUP,
// or with "apps" there, the one for Deployments. It prints "revisited" after BENCH_OBJECTS passes. With BENCH_LEASE
// it elects a leader, and prints "warm" once it could take over.
package main

import (
	"context"
	"fmt"
	"log"
	"log/slog"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"
)

const manager = client.FieldOwner("pintle/bench")

var unvisited atomic.Int64

func passed() (ctrl.Result, error) {
	if unvisited.Add(-1) == 0 {
		fmt.Println("revisited")
	}
	return ctrl.Result{}, nil
}

// announceWarmth waits for the caches that the warm-up fills.
func announceWarmth(ctx context.Context, informers cache.Cache) {
	informers.WaitForCacheSync(ctx)
	for _, object := range []client.Object{&Item{}, &corev1.ConfigMap{}} {
		if _, err := informers.GetInformer(ctx, object); err != nil {
			log.Fatal(err)
		}
	}
	fmt.Println("warm")
}

func run() error {
	ctrl.SetLogger(logr.FromSlogHandler(slog.NewJSONHandler(os.Stderr, nil)))
	objects, err := strconv.ParseInt(os.Getenv("BENCH_OBJECTS"), 10, 64)
	if err != nil {
		return fmt.Errorf("BENCH_OBJECTS: %w", err)
	}
	unvisited.Store(objects)
	scheme := runtime.NewScheme()
	if err := corev1.AddToScheme(scheme); err != nil {
		return err
	}

	server, lease := ctrl.GetConfigOrDie(), os.Getenv("BENCH_LEASE")
	server.QPS = -1
	mgr, err := ctrl.NewManager(server, ctrl.Options{
		Scheme:  scheme,
		Cache:   cache.Options{DefaultTransform: cache.TransformStripManagedFields()},
		Metrics: metrics.Options{BindAddress: "0"},
		// Without this, the pass that the child's event wakes often repeats the status write.
		Client:     client.Options{Cache: &client.CacheOptions{EnableReadYourWritesConsistency: new(true)}},
		Controller: config.Controller{MaxConcurrentReconciles: 16, EnableWarmup: new(lease != "")},

		LeaderElection:                lease != "",
		LeaderElectionID:              lease,
		LeaderElectionNamespace:       "default",
		LeaderElectionReleaseOnCancel: true,
		// A standby polls. With the default of 2 s, that would be most of what a failover takes.
		RetryPeriod: new(100 * time.Millisecond),
	})
	if err != nil {
		return err
	}
	groups := strings.Split(os.Getenv("BENCH_GROUP"), ",")
	for _, group := range groups {
		if group == "apps" {
			err = addApps(mgr)
		} else {
			err = addItems(mgr, group, len(groups) == 1)
		}
		if err != nil {
			return err
		}
	}
	ctx := ctrl.SetupSignalHandler()
	if lease != "" {
		go announceWarmth(ctx, mgr.GetCache())
	}
	return mgr.Start(ctx)
}

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}
