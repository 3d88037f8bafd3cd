package main

import (
	"context"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
)

const (
	instance = "app.kubernetes.io/instance"
	summary  = "bench.pintle.dev/summary"
)

// appReconciler keeps an annotation on each Deployment, with its namespace's tier and how many of its Pods are ready.
type appReconciler struct{ client.Client }

func (r appReconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	var deployment appsv1.Deployment
	if err := r.Get(ctx, request.NamespacedName, &deployment, client.UnsafeDisableDeepCopy); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	var settings corev1.ConfigMap
	err := r.Get(ctx, types.NamespacedName{Namespace: request.Namespace, Name: "settings"}, &settings, client.UnsafeDisableDeepCopy)
	if client.IgnoreNotFound(err) != nil {
		return ctrl.Result{}, err
	}
	// A list by label would scan the namespace.
	var pods corev1.PodList
	err = r.List(ctx, &pods, client.InNamespace(request.Namespace), client.MatchingFields{instance: request.Name}, client.UnsafeDisableDeepCopy)
	if err != nil {
		return ctrl.Result{}, err
	}
	ready := 0
	for i := range pods.Items {
		for _, condition := range pods.Items[i].Status.Conditions {
			if condition.Type == corev1.PodReady && condition.Status == corev1.ConditionTrue {
				ready++
			}
		}
	}
	if wanted := fmt.Sprintf("%s %d/%d", settings.Data["tier"], ready, len(pods.Items)); deployment.Annotations[summary] != wanted {
		patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%q}}}`, summary, wanted)
		target := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: request.Namespace, Name: request.Name}}
		if err := r.Patch(ctx, target, client.RawPatch(types.MergePatchType, patch), manager); err != nil {
			return ctrl.Result{}, err
		}
	}
	return passed()
}

func (r appReconciler) neighbours(ctx context.Context, settings client.Object) (requests []ctrl.Request) {
	var deployments appsv1.DeploymentList
	if err := r.List(ctx, &deployments, client.InNamespace(settings.GetNamespace()), client.UnsafeDisableDeepCopy); err != nil {
		ctrl.Log.Error(err, "cannot list Deployments")
	}
	for i := range deployments.Items {
		requests = append(requests, ctrl.Request{NamespacedName: client.ObjectKeyFromObject(&deployments.Items[i])})
	}
	return requests
}

func addApps(mgr ctrl.Manager) error {
	if err := appsv1.AddToScheme(mgr.GetScheme()); err != nil {
		return err
	}
	byInstance := func(pod client.Object) []string { return []string{pod.GetLabels()[instance]} }
	if err := mgr.GetFieldIndexer().IndexField(context.Background(), &corev1.Pod{}, instance, byInstance); err != nil {
		return err
	}
	ofPod := func(_ context.Context, pod client.Object) []ctrl.Request {
		return []ctrl.Request{{NamespacedName: types.NamespacedName{Namespace: pod.GetNamespace(), Name: pod.GetLabels()[instance]}}}
	}
	apps := appReconciler{mgr.GetClient()}
	return ctrl.NewControllerManagedBy(mgr).
		For(&appsv1.Deployment{}, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Watches(&corev1.Pod{}, handler.EnqueueRequestsFromMapFunc(ofPod)).
		Watches(&corev1.ConfigMap{}, handler.EnqueueRequestsFromMapFunc(apps.neighbours)).
		Complete(apps)
}
