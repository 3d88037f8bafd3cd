package main

import (
	"context"
	"log"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/kubernetes"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"
)

// registerUnsupported has one line for each thing that the build must name.
func registerUnsupported(ctx context.Context, mgr manager.Manager, greeter controller.Controller) {
	check(mgr.Add(manager.RunnableFunc(sweep)))
	check(mgr.Add(&janitor{}))

	check(greeter.Watch(source.Channel(make(chan event.GenericEvent), &handler.EnqueueRequestForObject{})))
	check(greeter.Watch(source.Func(tick)))

	metrics.Registry.MustRegister(prometheus.NewSummary(prometheus.SummaryOpts{Name: "oldest_wait_seconds"}))
	metrics.Registry.MustRegister(prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: "oldest_up"}, func() float64 { return 1 }))

	informer, err := mgr.GetCache().GetInformer(ctx, &corev1.ConfigMap{})
	check(err)
	_, err = informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{})
	check(err)

	pods := toolscache.NewListWatchFromClient(kubernetes.NewForConfigOrDie(mgr.GetConfig()).CoreV1().RESTClient(), "pods", "", fields.Everything())
	if _, err := pods.Watch(metav1.ListOptions{}); err != nil {
		log.Print("cannot watch: ", err)
	}
	metrics.Registry.MustRegister(census{})
	mgr.GetWebhookServer().Register("/convert", http.NotFoundHandler())

	marker := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "started"}}
	if err := mgr.GetClient().Create(ctx, marker); err != nil {
		log.Print("cannot mark the start: ", err)
	}
}

func sweep(ctx context.Context) error {
	<-ctx.Done()
	return nil
}

// A census learns at each scrape which metrics it has.
type census struct{}

func (census) Describe(chan<- *prometheus.Desc) {}
func (census) Collect(chan<- prometheus.Metric) {}

type janitor struct{}

func (*janitor) Start(ctx context.Context) error { return sweep(ctx) }

func tick(context.Context, workqueue.TypedRateLimitingInterface[reconcile.Request]) error { return nil }
