package controller

import (
	"context"
	cryptorand "crypto/rand"
	"errors"
	"math/rand"
	randv2 "math/rand/v2"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilrand "k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/uuid"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	orchardv1 "example.com/orchard/api/v1"
)

// Seeded once, as many libraries' are.
var (
	ownGenerator = rand.New(rand.NewSource(time.Now().UnixNano()))
	ownPCG       = randv2.New(randv2.NewPCG(uint64(time.Now().UnixNano()), 0))
)

var (
	chorePasses = prometheus.NewCounterVec(
		prometheus.CounterOpts{Name: "orchard_passes_total", Help: "Passes over a chore."}, []string{"chore"})
	passesLeft = prometheus.NewGaugeVec(
		prometheus.GaugeOpts{Name: "orchard_passes_left", Help: "Passes until a chore succeeds."}, []string{"chore"})
	toolWear = prometheus.NewGaugeVec(
		prometheus.GaugeOpts{Name: "orchard_wear", Help: "Uses of a chore's tool."}, []string{"chore", "tool"})
	passNumbers = prometheus.NewHistogramVec(
		prometheus.HistogramOpts{Name: "orchard_pass_number", Help: "Which pass it was.", Buckets: []float64{1, 3}},
		[]string{"chore"})
)

func init() {
	metrics.Registry.MustRegister(chorePasses, passesLeft, toolWear, passNumbers)
}

// ChoreReconciler notes each pass in the Chore's status, its log and its metrics.
type ChoreReconciler struct {
	client.Client
	APIReader client.Reader
}

func (r *ChoreReconciler) SetupWithManager(mgr ctrl.Manager) error {
	return ctrl.NewControllerManagedBy(mgr).
		For(&orchardv1.Chore{}, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Complete(r)
}

func (r *ChoreReconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	// The cache may not have the last pass's status yet.
	chore := &orchardv1.Chore{}
	if err := r.APIReader.Get(ctx, req.NamespacedName, chore); apierrors.IsNotFound(err) {
		passesLeft.DeleteLabelValues(req.Name)
		toolWear.DeletePartialMatch(prometheus.Labels{"chore": req.Name})
		return ctrl.Result{}, nil
	} else if err != nil {
		return ctrl.Result{}, err
	}
	number := len(chore.Status.Passes) + 1
	if number > chore.Spec.Passes {
		return ctrl.Result{}, nil
	}

	log := ctrl.LoggerFrom(ctx).WithValues("outcome", chore.Spec.Outcome)
	log.Info("doing a chore", "pass", number)
	log.V(1).Info("fetching the tools", "tools", []string{"rake", "saw"})
	log.Error(errors.New("the saw is blunt"), "cannot prune")

	chorePasses.WithLabelValues(req.Name).Inc()
	passesLeft.WithLabelValues(req.Name).Set(float64(chore.Spec.Passes - number))
	toolWear.WithLabelValues(req.Name, "rake").Inc()
	toolWear.WithLabelValues(req.Name, "saw").Add(0.5)
	passNumbers.WithLabelValues(req.Name).Observe(float64(number))

	random := []string{utilrand.String(12), string(uuid.NewUUID()), strconv.Itoa(rand.Int()), cryptorand.Text()}
	random = append(random, strconv.Itoa(ownGenerator.Int()), strconv.Itoa(ownPCG.Int()))
	chore.Status.Passes = append(chore.Status.Passes, orchardv1.ChorePass{At: metav1.NowMicro(), Random: random})
	if err := r.Status().Update(ctx, chore); err != nil || number == chore.Spec.Passes {
		return ctrl.Result{}, err
	}
	return endPass(chore.Spec.Outcome)
}

func endPass(outcome string) (ctrl.Result, error) {
	switch outcome {
	case "requeue":
		return ctrl.Result{Requeue: true}, nil
	case "requeueAfter":
		return ctrl.Result{RequeueAfter: 300 * time.Millisecond}, nil
	case "terminal":
		return ctrl.Result{}, reconcile.TerminalError(errors.New("the ladder is broken"))
	case "panic":
		panic("a wasp's nest")
	default:
		return ctrl.Result{}, errors.New("it is raining")
	}
}
