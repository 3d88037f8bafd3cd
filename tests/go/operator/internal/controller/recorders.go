package controller

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	orchardv1 "example.com/orchard/api/v1"
)

// SetupRecordersWithManager adds one controller for each way of being woken. No change wakes one of them
// twice for the same key.
func SetupRecordersWithManager(mgr ctrl.Manager) error {
	bell, rope := &orchardv1.Bell{}, &orchardv1.Rope{}
	start := func() *builder.Builder { return ctrl.NewControllerManagedBy(mgr) }
	bells := func(filters ...predicate.Predicate) *builder.Builder {
		return start().For(bell, builder.WithPredicates(filters...))
	}
	generation := predicate.GenerationChangedPredicate{}
	never := predicate.NewPredicateFuncs(func(client.Object) bool { return false })
	brass := predicate.NewPredicateFuncs(func(object client.Object) bool { return object.GetLabels()["metal"] == "brass" })

	for _, recorder := range []struct {
		name    string
		builder *builder.Builder
	}{
		{"plain", start().For(bell)},
		{"generation", bells(generation)},
		{"only-edits", bells(predicate.GenerationChangedPredicate{TypedFuncs: never})},
		{"labels", bells(predicate.LabelChangedPredicate{})},
		{"annotations", bells(predicate.AnnotationChangedPredicate{})},
		{"louder", bells(louder)},
		{"second-watch", bells(generation).Watches(bell, handler.EnqueueRequestsFromMapFunc(toTarget))},
		{"event-filter", start().For(bell).Owns(rope).WithEventFilter(brass)},
		{"owns", bells(never).Owns(rope)},
		{"every-owner", bells(never).Owns(rope, builder.MatchEveryOwner)},
		{"owns-generation", bells(never).Owns(rope, builder.WithPredicates(generation))},
		{"mapped", bells(never).Watches(rope, handler.EnqueueRequestsFromMapFunc(toTarget))},
		{"funcs", bells(never).Watches(rope, byEvent)},
		{"metadata", bells(never).WatchesMetadata(rope, handler.EnqueueRequestsFromMapFunc(toMetal))},
		{"no-for", start().Watches(rope, handler.EnqueueRequestsFromMapFunc(toPartialKeys), builder.WithPredicates(brass))},
		// The manager's cache has a label selector for Secrets.
		{"by-object", start().For(&corev1.Secret{})},
	} {
		reconciler := &wakeupRecorder{Client: mgr.GetClient(), name: recorder.name}
		if err := recorder.builder.Named(recorder.name).Complete(reconciler); err != nil {
			return fmt.Errorf("%s: %w", recorder.name, err)
		}
	}
	return nil
}

// wakeupRecorder creates a Wakeup in each pass.
type wakeupRecorder struct {
	client.Client
	name string
}

func (r *wakeupRecorder) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	return ctrl.Result{}, r.Create(ctx, &orchardv1.Wakeup{
		ObjectMeta: metav1.ObjectMeta{GenerateName: r.name + "-"},
		Spec:       orchardv1.WakeupSpec{Controller: r.name, Key: req.Namespace + "/" + req.Name},
	})
}

var louder = predicate.Funcs{
	CreateFunc: func(e event.CreateEvent) bool { return specOf(e.Object).Volume > 0 },
	UpdateFunc: func(e event.UpdateEvent) bool { return specOf(e.ObjectNew).Volume > specOf(e.ObjectOld).Volume },
	DeleteFunc: func(event.DeleteEvent) bool { return false },
}

type queue = workqueue.TypedRateLimitingInterface[ctrl.Request]

var byEvent = handler.Funcs{
	CreateFunc: func(_ context.Context, e event.CreateEvent, q queue) {
		q.Add(beside(e.Object, "created-"+e.Object.GetName()))
	},
	UpdateFunc: func(_ context.Context, e event.UpdateEvent, q queue) {
		if from, to := specOf(e.ObjectOld).Target, specOf(e.ObjectNew).Target; from != to {
			q.Add(beside(e.ObjectNew, from+"-to-"+to))
		}
	},
	DeleteFunc: func(_ context.Context, e event.DeleteEvent, q queue) {
		q.Add(beside(e.Object, "deleted-"+e.Object.GetName()))
	},
}

func toTarget(_ context.Context, object client.Object) []ctrl.Request {
	if target := specOf(object).Target; target != "" {
		return []ctrl.Request{beside(object, target)}
	}
	return nil
}

func toMetal(_ context.Context, object client.Object) []ctrl.Request {
	if metal := object.(*metav1.PartialObjectMetadata).Labels["metal"]; metal != "" {
		return []ctrl.Request{beside(object, metal)}
	}
	return nil
}

// toPartialKeys gives a key with no name and one with no namespace; for a silent Rope, one with neither.
func toPartialKeys(_ context.Context, object client.Object) []ctrl.Request {
	if specOf(object).Volume == 0 {
		return []ctrl.Request{{}}
	}
	return []ctrl.Request{beside(object, ""), {NamespacedName: client.ObjectKey{Name: object.GetName()}}}
}

func beside(object client.Object, name string) ctrl.Request {
	return ctrl.Request{NamespacedName: client.ObjectKey{Namespace: object.GetNamespace(), Name: name}}
}

func specOf(object client.Object) orchardv1.RingSpec {
	if bell, ok := object.(*orchardv1.Bell); ok {
		return bell.Spec
	}
	return object.(*orchardv1.Rope).Spec
}
