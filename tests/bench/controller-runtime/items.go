package main

import (
	"context"
	"encoding/json"
	"maps"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	coreapply "k8s.io/client-go/applyconfigurations/core/v1"
	metaapply "k8s.io/client-go/applyconfigurations/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
)

// itemReconciler keeps a child ConfigMap and a status for each Item.
type itemReconciler struct {
	client.Client
	version schema.GroupVersion
}

func (r *itemReconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	// Neither object is changed here, so the cache need not copy them.
	item := r.blank()
	if err := r.Get(ctx, request.NamespacedName, item, client.UnsafeDisableDeepCopy); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	var child corev1.ConfigMap
	err := r.Get(ctx, request.NamespacedName, &child, client.UnsafeDisableDeepCopy)
	if client.IgnoreNotFound(err) != nil {
		return ctrl.Result{}, err
	}

	data := map[string]string{"edit": strconv.FormatInt(item.Spec.Edit, 10), "image": item.Spec.Image}
	maps.Copy(data, item.Spec.Settings)
	if !maps.Equal(child.Data, data) {
		owner := metaapply.OwnerReference().WithAPIVersion(r.version.String()).WithKind("Item").
			WithName(item.Name).WithUID(item.UID).WithController(true)
		wanted := coreapply.ConfigMap(item.Name, item.Namespace).WithOwnerReferences(owner).WithData(data)
		if err := r.Apply(ctx, wanted, manager, client.ForceOwnership); err != nil {
			return ctrl.Result{}, err
		}
	}
	if status := (ItemStatus{ObservedGeneration: item.Generation, Entries: len(data)}); item.Status != status {
		patch, err := json.Marshal(map[string]ItemStatus{"status": status})
		if err != nil {
			return ctrl.Result{}, err
		}
		target := r.blank()
		target.Namespace, target.Name = item.Namespace, item.Name
		if err := r.Status().Patch(ctx, target, client.RawPatch(types.MergePatchType, patch), manager); err != nil {
			return ctrl.Result{}, err
		}
	}
	return passed()
}

// blank names its group, since one type serves them all.
func (r *itemReconciler) blank() *Item {
	item := &Item{}
	item.SetGroupVersionKind(r.version.WithKind("Item"))
	return item
}

func (r *itemReconciler) owner(_ context.Context, child client.Object) []ctrl.Request {
	if owner := metav1.GetControllerOf(child); owner != nil && owner.APIVersion == r.version.String() {
		return []ctrl.Request{{NamespacedName: types.NamespacedName{Namespace: child.GetNamespace(), Name: owner.Name}}}
	}
	return nil
}

func addItems(mgr ctrl.Manager, group string, isOnly bool) error {
	items := &itemReconciler{Client: mgr.GetClient(), version: schema.GroupVersion{Group: group, Version: "v1"}}
	mgr.GetScheme().AddKnownTypes(items.version, &Item{}, &ItemList{})
	metav1.AddToGroupVersion(mgr.GetScheme(), items.version)
	named := ctrl.NewControllerManagedBy(mgr).
		Named(group).
		For(items.blank(), builder.WithPredicates(predicate.GenerationChangedPredicate{}))
	if isOnly {
		return named.Owns(&corev1.ConfigMap{}).Complete(items)
	}
	// Owns refuses a type that has several kinds.
	return named.Watches(&corev1.ConfigMap{}, handler.EnqueueRequestsFromMapFunc(items.owner)).Complete(items)
}
