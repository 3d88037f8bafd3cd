// Package conformance is a table of client calls whose results do not depend on the cluster or the moment.
package conformance

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"

	orchardv1 "example.com/orchard/api/v1"
)

// Each row expects an empty namespace.
var rows = map[string]func(*run){
	"get":            get,
	"list":           list,
	"indexes":        indexes,
	"live-lists":     liveLists,
	"cluster-scoped": clusterScoped,
	"cache-selector": cacheSelector,
	"unknown-kinds":  unknownKinds,
	"extremes":       extremes,
	"create":         create,
	"update":         update,
	"patch":          patch,
	"apply":          apply,
	"delete":         deleteOne,
	"delete-all-of":  deleteAllOf,
	"status":         status,
	"subresources":   subresources,
	"mapper":         mapper,
	"contexts":       contexts,
	"clientset":      clientset,
	"dynamic":        dynamicClient,
	"discovery":      discover,
	"second-client":  secondClient,
	"http":           sendHTTP,
	"process":        useProcess,
}

type Runner struct {
	Manager    ctrl.Manager
	Controller controller.Controller
}

// Run returns the JSON of each step's result. A row that cannot go on has the step "aborted".
// An unknown row has only the step "rows", which lists the known ones.
func (runner Runner) Run(ctx context.Context, probe *orchardv1.Probe) (results map[string]string) {
	results = map[string]string{}
	r := &run{
		Runner:    runner,
		Client:    runner.Manager.GetClient(),
		live:      runner.Manager.GetAPIReader(),
		ctx:       ctx,
		namespace: probe.Namespace,
		here:      client.InNamespace(probe.Namespace),
		args:      probe.Spec.Args,
		results:   results,
	}
	defer func() {
		if cause := recover(); cause != nil {
			r.record("aborted", nil, fmt.Errorf("%v", cause))
		}
	}()
	if row, found := rows[probe.Spec.Row]; found {
		row(r)
	} else {
		r.record("rows", slices.Sorted(maps.Keys(rows)), nil)
	}
	return results
}

// run is one run of one row.
type run struct {
	Runner
	client.Client
	live      client.Reader
	ctx       context.Context
	namespace string
	here      client.InNamespace
	args      map[string]string
	results   map[string]string
}

var fruitKind = orchardv1.GroupVersion.WithKind("Fruit")

func must(err error) {
	if err != nil {
		panic(err)
	}
}

func (r *run) key(name string) client.ObjectKey {
	return client.ObjectKey{Namespace: r.namespace, Name: name}
}

func (r *run) meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: r.namespace, Name: name}
}

// fruit is not stored yet. Its color is a label too.
func (r *run) fruit(name, color string, tags ...string) *orchardv1.Fruit {
	fruit := &orchardv1.Fruit{ObjectMeta: r.meta(name), Spec: orchardv1.FruitSpec{Color: color, Tags: tags}}
	fruit.Labels = map[string]string{"color": color}
	return fruit
}

// untyped is not stored yet, and has no spec if that is nil.
func (r *run) untyped(kind schema.GroupVersionKind, name string, spec map[string]any) *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(kind)
	object.SetNamespace(r.namespace)
	object.SetName(name)
	if spec != nil {
		object.Object["spec"] = spec
	}
	return object
}

func (r *run) partial(kind schema.GroupVersionKind, name string) *metav1.PartialObjectMetadata {
	object := &metav1.PartialObjectMetadata{ObjectMeta: r.meta(name)}
	object.SetGroupVersionKind(kind)
	return object
}

func stored[T client.Object](r *run, object T) T {
	must(r.Create(r.ctx, object))
	return object
}

// awaitCache waits until the cache for the type of object has it.
func (r *run) awaitCache(object client.Object) {
	must(wait.PollUntilContextTimeout(r.ctx, 5*time.Millisecond, 20*time.Second, true, func(ctx context.Context) (bool, error) {
		err := r.Get(ctx, client.ObjectKeyFromObject(object), object.DeepCopyObject().(client.Object))
		return err == nil, client.IgnoreNotFound(err)
	}))
}

// fillBasket stores four Fruits, and waits for the caches.
func (r *run) fillBasket() {
	for _, fruit := range []*orchardv1.Fruit{
		r.fruit("apple", "red", "sweet", "crisp"),
		r.fruit("cherry", "red", "sour"),
		r.fruit("lime", "green", "sour"),
		r.fruit("plum", "blue"),
	} {
		r.awaitCache(stored(r, fruit))
		r.awaitCache(r.partial(fruitKind, fruit.Name))
	}
}
