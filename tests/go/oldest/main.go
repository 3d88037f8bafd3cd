// An operator on the oldest controller-runtime that a plugin supports. It answers a ConfigMap's `ping` in its `pong`.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/config"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/manager/signals"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

func main() {
	greetingFile := flag.String("greeting-file", "/etc/oldest/greeting", "The file with the start of each answer.")
	unsupported := flag.Bool("unsupported", false, "Also register what cannot work in a plugin.")
	panics := flag.Bool("panic", false, "Panic in set-up.")
	flag.Parse()
	if *panics {
		panic("told to panic")
	}
	greeting, err := os.ReadFile(*greetingFile)
	check(err)

	ctx := signals.SetupSignalHandler()
	mgr, err := manager.New(config.GetConfigOrDie(), manager.Options{})
	check(err)
	limiter := workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](time.Second, time.Minute)
	plan := builder.ControllerManagedBy(mgr).Named("greeter").For(&corev1.ConfigMap{})
	greeter, err := plan.WithOptions(controller.Options{RateLimiter: limiter}).Build(&reconciler{
		Client:   mgr.GetClient(),
		greeting: strings.TrimSpace(string(greeting)),
		ending:   os.Getenv("OLDEST_ENDING"),
	})
	check(err)
	if *unsupported {
		registerUnsupported(ctx, mgr, greeter)
	}
	go func() { <-ctx.Done() }()
	check(mgr.Start(ctx))
}

func check(err error) {
	if err != nil {
		log.Fatal("cannot start: ", err)
	}
}

type reconciler struct {
	client.Client
	greeting, ending string
}

func (r *reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	var object corev1.ConfigMap
	if err := r.Get(ctx, request.NamespacedName, &object); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	ping, hasPing := object.Data["ping"]
	pong := fmt.Sprintf("%s, %s%s", r.greeting, ping, r.ending)
	if !hasPing || object.Data["pong"] == pong {
		return reconcile.Result{}, nil
	}
	object.Data["pong"] = pong
	return reconcile.Result{}, r.Update(ctx, &object)
}
