package controller

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	orchardv1 "example.com/orchard/api/v1"
	"example.com/orchard/internal/conformance"
)

// ProbeReconciler runs the row that a Probe names, and writes its results to the status.
type ProbeReconciler struct {
	client.Client
	runner conformance.Runner
}

func (r *ProbeReconciler) SetupWithManager(mgr ctrl.Manager) error {
	if err := conformance.IndexFruits(mgr.GetFieldIndexer()); err != nil {
		return err
	}
	plan := ctrl.NewControllerManagedBy(mgr).For(&orchardv1.Probe{}, builder.WithPredicates(predicate.GenerationChangedPredicate{}))
	// As operators do for another project's CRD, which no test installs.
	ghost := &unstructured.Unstructured{}
	ghost.SetGroupVersionKind(schema.GroupVersionKind{Group: "absent.example.com", Version: "v1", Kind: "Ghost"})
	if _, err := mgr.GetClient().IsObjectNamespaced(ghost); err == nil {
		plan.Owns(ghost)
	}
	built, err := plan.Build(r)
	r.runner = conformance.Runner{Manager: mgr, Controller: built}
	return err
}

func (r *ProbeReconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	probe := &orchardv1.Probe{}
	if err := r.Get(ctx, req.NamespacedName, probe); err != nil || probe.Status.Results != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	before := probe.DeepCopy()
	probe.Status.Results = r.runner.Run(ctx, probe)
	return ctrl.Result{}, r.Status().Patch(ctx, probe, client.MergeFrom(before))
}
