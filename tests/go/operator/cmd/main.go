// The manager of the orchard operator.
package main

import (
	"flag"
	"os"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/kubernetes"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	_ "k8s.io/client-go/plugin/pkg/client/auth"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"
	"sigs.k8s.io/controller-runtime/pkg/metrics/filters"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/webhook"

	orchardv1 "example.com/orchard/api/v1"
	orchardv2 "example.com/orchard/api/v2"
	"example.com/orchard/internal/controller"
	webhookv1 "example.com/orchard/internal/webhook/v1"
)

var (
	scheme   = runtime.NewScheme()
	setupLog = ctrl.Log.WithName("setup")
)

func init() {
	utilruntime.Must(clientgoscheme.AddToScheme(scheme))
	utilruntime.Must(orchardv1.AddToScheme(scheme))
	utilruntime.Must(orchardv2.AddToScheme(scheme))
}

func main() {
	var metrics metricsserver.Options
	var webhooks webhook.Options
	flag.StringVar(&metrics.BindAddress, "metrics-bind-address", "0", "Where to serve metrics; 0 for nowhere.")
	flag.BoolVar(&metrics.SecureServing, "metrics-secure", true, "Serve metrics over TLS, to authorised clients.")
	flag.StringVar(&webhooks.Host, "webhook-host", "", "The address on which to serve webhooks.")
	flag.IntVar(&webhooks.Port, "webhook-port", 9443, "The port on which to serve webhooks.")
	flag.StringVar(&webhooks.CertDir, "webhook-cert-path", "", "The folder with tls.crt and tls.key.")
	probeAddress := flag.String("health-probe-bind-address", ":8081", "Where to serve health checks.")
	leaderElect := flag.Bool("leader-elect", false, "Run the controllers in one replica at a time.")
	logging := zap.Options{Development: true}
	logging.BindFlags(flag.CommandLine)
	flag.Parse()
	ctrl.SetLogger(zap.New(zap.UseFlagOptions(&logging)))

	if metrics.SecureServing {
		metrics.FilterProvider = filters.WithAuthenticationAndAuthorization
	}
	var namespaces map[string]cache.Config
	if names := os.Getenv("WATCH_NAMESPACES"); names != "" {
		namespaces = map[string]cache.Config{}
		for name := range strings.SplitSeq(names, ",") {
			namespaces[name] = cache.Config{}
		}
	}
	mgr, err := ctrl.NewManager(ctrl.GetConfigOrDie(), ctrl.Options{
		Scheme:                 scheme,
		Metrics:                metrics,
		WebhookServer:          webhook.NewServer(webhooks),
		HealthProbeBindAddress: *probeAddress,
		LeaderElection:         *leaderElect,
		LeaderElectionID:       "orchard.example.com",
		Cache: cache.Options{DefaultNamespaces: namespaces, ByObject: map[client.Object]cache.ByObject{
			&corev1.Secret{}: {Label: labels.SelectorFromSet(labels.Set{"cached": "true"})},
		}},
	})
	check(err, "create the manager")
	clientset, err := kubernetes.NewForConfig(mgr.GetConfig())
	check(err, "create a clientset")

	check((&controller.TreeReconciler{
		Client:       mgr.GetClient(),
		Clientset:    clientset,
		CoreRecorder: mgr.GetEventRecorderFor("tree-planter"),
		Recorder:     mgr.GetEventRecorder("tree-keeper"),
	}).SetupWithManager(mgr), "set up the Tree controller")
	check((&controller.ChoreReconciler{
		Client:    mgr.GetClient(),
		APIReader: mgr.GetAPIReader(),
	}).SetupWithManager(mgr), "set up the Chore controller")
	check((&controller.ProbeReconciler{Client: mgr.GetClient()}).SetupWithManager(mgr), "set up the Probe controller")
	check(controller.SetupRecordersWithManager(mgr), "set up the recording controllers")
	if os.Getenv("ENABLE_WEBHOOKS") != "false" {
		check(webhookv1.SetupTreeWebhookWithManager(mgr), "set up the Tree webhooks")
	}

	check(mgr.AddHealthzCheck("healthz", healthz.Ping), "add the health check")
	check(mgr.AddReadyzCheck("readyz", healthz.Ping), "add the readiness check")
	setupLog.Info("starting the manager")
	check(mgr.Start(ctrl.SetupSignalHandler()), "run the manager")
}

func check(err error, step string) {
	if err != nil {
		setupLog.Error(err, "cannot "+step)
		os.Exit(1)
	}
}
