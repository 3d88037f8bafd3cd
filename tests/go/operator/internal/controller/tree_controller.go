// Package controller has the operator's reconcilers.
package controller

import (
	"context"
	"os"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/events"
	"k8s.io/client-go/tools/record"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	orchardv1 "example.com/orchard/api/v1"
)

const (
	stumpFinalizer = "orchard.example.com/stump"
	soilIndex      = ".spec.soil"
)

// harvest is the moment that each sign shows in its tree's time zone.
var harvest = time.Date(2030, time.September, 1, 12, 0, 0, 0, time.UTC)

// TreeReconciler keeps the ConfigMap NAME-sign for each Tree, and leaves NAME-stump when it is deleted.
type TreeReconciler struct {
	client.Client
	Clientset    kubernetes.Interface
	CoreRecorder record.EventRecorder
	Recorder     events.EventRecorder
}

func (r *TreeReconciler) SetupWithManager(mgr ctrl.Manager) error {
	soilOf := func(tree client.Object) []string { return []string{tree.(*orchardv1.Tree).Spec.Soil} }
	if err := mgr.GetFieldIndexer().IndexField(context.Background(), &orchardv1.Tree{}, soilIndex, soilOf); err != nil {
		return err
	}
	return ctrl.NewControllerManagedBy(mgr).
		For(&orchardv1.Tree{}, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Owns(&corev1.ConfigMap{}).
		Watches(&corev1.ConfigMap{}, handler.EnqueueRequestsFromMapFunc(r.treesIn)).
		Complete(r)
}

func (r *TreeReconciler) treesIn(ctx context.Context, soil client.Object) (requests []ctrl.Request) {
	var trees orchardv1.TreeList
	err := r.List(ctx, &trees, client.InNamespace(soil.GetNamespace()), client.MatchingFields{soilIndex: soil.GetName()})
	if err != nil {
		ctrl.LoggerFrom(ctx).Error(err, "cannot list the trees in a soil")
	}
	for _, tree := range trees.Items {
		requests = append(requests, ctrl.Request{NamespacedName: client.ObjectKeyFromObject(&tree)})
	}
	return requests
}

func (r *TreeReconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	tree := &orchardv1.Tree{}
	if err := r.Get(ctx, req.NamespacedName, tree); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	if !tree.DeletionTimestamp.IsZero() {
		return ctrl.Result{}, r.fell(ctx, tree)
	}
	if controllerutil.AddFinalizer(tree, stumpFinalizer) {
		if err := r.Update(ctx, tree); err != nil {
			return ctrl.Result{}, err
		}
	}

	before, soil := tree.DeepCopy(), &corev1.ConfigMap{}
	if tree.Spec.Soil != "" {
		err := r.Get(ctx, client.ObjectKey{Namespace: tree.Namespace, Name: tree.Spec.Soil}, soil)
		if apierrors.IsNotFound(err) {
			r.Recorder.Eventf(tree, nil, corev1.EventTypeWarning, "NoSoil", "Plant", "there is no soil %q", tree.Spec.Soil)
			setReady(tree, metav1.ConditionFalse, "NoSoil")
			return ctrl.Result{}, r.Status().Patch(ctx, tree, client.MergeFrom(before))
		} else if err != nil {
			return ctrl.Result{}, err
		}
	}
	if err := r.putUpSign(ctx, tree, soil); err != nil {
		return ctrl.Result{}, err
	}
	tree.Status.Leaves = countLeaves(tree.Spec.Branches)
	// A bug for a shadow to find.
	if variety, ok := os.LookupEnv("ORCHARD_MISCOUNTS"); ok && variety == tree.Spec.Variety {
		tree.Status.Leaves++
	}
	setReady(tree, metav1.ConditionTrue, "Growing")
	if equality.Semantic.DeepEqual(before.Status, tree.Status) {
		return ctrl.Result{}, nil
	}
	return ctrl.Result{}, r.Status().Update(ctx, tree)
}

func (r *TreeReconciler) putUpSign(ctx context.Context, tree *orchardv1.Tree, soil *corev1.ConfigMap) error {
	zone, err := time.LoadLocation(tree.Spec.TimeZone)
	if err != nil {
		return reconcile.TerminalError(err)
	}
	namespace, err := r.Clientset.CoreV1().Namespaces().Get(ctx, tree.Namespace, metav1.GetOptions{})
	if err != nil {
		return err
	}
	sign := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: tree.Namespace, Name: tree.Name + "-sign"}}
	operation, err := controllerutil.CreateOrUpdate(ctx, r.Client, sign, func() error {
		sign.Data = map[string]string{
			"variety": tree.Spec.Variety,
			"soil":    soil.Data["type"],
			"region":  namespace.Labels["region"],
			"harvest": harvest.In(zone).Format(time.RFC3339),
			"season":  os.Getenv("ORCHARD_SEASON"),
			"keeper":  os.Getenv("ORCHARD_KEEPER"),
		}
		return controllerutil.SetControllerReference(tree, sign, r.Scheme())
	})
	if err != nil {
		return err
	}
	switch operation {
	case controllerutil.OperationResultCreated:
		r.CoreRecorder.Eventf(tree, corev1.EventTypeNormal, "Planted", "put up %s", sign.Name)
	case controllerutil.OperationResultUpdated:
		r.Recorder.Eventf(tree, sign, corev1.EventTypeNormal, "Repainted", "Paint", "repainted %s", sign.Name)
	}
	return nil
}

func (r *TreeReconciler) fell(ctx context.Context, tree *orchardv1.Tree) error {
	before := tree.DeepCopy()
	if !controllerutil.RemoveFinalizer(tree, stumpFinalizer) {
		return nil
	}
	stump := &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: tree.Namespace, Name: tree.Name + "-stump"},
		Data:       map[string]string{"variety": tree.Spec.Variety},
	}
	if err := r.Create(ctx, stump); client.IgnoreAlreadyExists(err) != nil {
		return err
	}
	return client.IgnoreNotFound(r.Patch(ctx, tree, client.MergeFrom(before)))
}

// countLeaves takes a goroutine and a few milliseconds for each branch. Branch N has N leaves.
func countLeaves(branches int32) int32 {
	var leaves atomic.Int32
	var counters sync.WaitGroup
	for branch := range branches {
		counters.Go(func() {
			time.Sleep(3 * time.Millisecond)
			leaves.Add(branch + 1)
		})
	}
	counters.Wait()
	return leaves.Load()
}

func setReady(tree *orchardv1.Tree, status metav1.ConditionStatus, reason string) {
	ready := metav1.Condition{Type: "Ready", Status: status, Reason: reason, ObservedGeneration: tree.Generation}
	meta.SetStatusCondition(&tree.Status.Conditions, ready)
}
