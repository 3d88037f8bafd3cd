// Package controller has the operator's reconcilers.
package controller

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	examplev1 "example.com/project-name/api/v1"
)

// SiteReconciler keeps a ConfigMap for each Site, and reports on it in the Site's Ready condition.
type SiteReconciler struct {
	client.Client
}

// +kubebuilder:rbac:groups=example.com,resources=sites,verbs=get;list;watch
// +kubebuilder:rbac:groups=example.com,resources=sites/status,verbs=update
// +kubebuilder:rbac:groups=example.com,resources=sites/finalizers,verbs=update
// +kubebuilder:rbac:groups="",resources=configmaps,verbs=get;list;watch;create;update;delete

// SetupWithManager says what wakes the reconciler.
func (r *SiteReconciler) SetupWithManager(mgr ctrl.Manager) error {
	return ctrl.NewControllerManagedBy(mgr).
		For(&examplev1.Site{}).
		Owns(&corev1.ConfigMap{}).
		Complete(r)
}

// Reconcile brings one Site to its desired state. After an error it is retried, with backoff.
func (r *SiteReconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	var site examplev1.Site
	if err := r.Get(ctx, req.NamespacedName, &site); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	if !site.DeletionTimestamp.IsZero() {
		return ctrl.Result{}, nil
	}

	err := r.publish(ctx, &site)
	ready := metav1.Condition{Type: "Ready", Status: metav1.ConditionTrue, Reason: "Published", ObservedGeneration: site.Generation}
	if err != nil {
		ready.Status, ready.Reason, ready.Message = metav1.ConditionFalse, "PublishFailed", err.Error()
	}
	if meta.SetStatusCondition(&site.Status.Conditions, ready) {
		err = errors.Join(err, r.Status().Update(ctx, &site))
	}
	return ctrl.Result{}, err
}

func (r *SiteReconciler) publish(ctx context.Context, site *examplev1.Site) error {
	page := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: site.Namespace, Name: site.Name + "-page"}}
	_, err := ctrl.CreateOrUpdate(ctx, r.Client, page, func() error {
		page.Data = map[string]string{"title": site.Spec.Title}
		return ctrl.SetControllerReference(site, page, r.Scheme())
	})
	return err
}
