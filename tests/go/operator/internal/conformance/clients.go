package conformance

import (
	"context"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/client"

	orchardv1 "example.com/orchard/api/v1"
)

var fruitResource = orchardv1.GroupVersion.WithResource("fruits")

func mapper(r *run) {
	mapping := func(step string, kind schema.GroupKind, versions ...string) {
		found, err := r.RESTMapper().RESTMapping(kind, versions...)
		if err != nil {
			r.record(step, nil, err)
			return
		}
		r.record(step, []string{found.Resource.String(), string(found.Scope.Name())}, nil)
	}
	mapping("mapping", fruitKind.GroupKind(), "v1")
	mapping("mapping, any version", schema.GroupKind{Group: "apps", Kind: "Deployment"})
	mapping("mapping, second version", schema.GroupKind{Group: fruitKind.Group, Kind: "Tree"}, "v2")
	mapping("mapping, cluster-scoped", schema.GroupKind{Kind: "Namespace"}, "v1")
	mapping("mapping, absent", ghostKind.GroupKind(), "v1")

	kind, err := r.RESTMapper().KindFor(fruitResource)
	r.record("kind for", kind.String(), err)
	_, err = r.RESTMapper().KindFor(orchardv1.GroupVersion.WithResource("ghosts"))
	r.record("kind for, absent", nil, err)
	resource, err := r.RESTMapper().ResourceFor(orchardv1.GroupVersion.WithResource("fruit"))
	r.record("resource for a singular", resource.String(), err)
	kind, err = r.GroupVersionKindFor(&orchardv1.Fruit{})
	r.record("kind of an object", kind.String(), err)

	for step, object := range map[string]runtime.Object{
		"namespaced":                 &orchardv1.Fruit{},
		"namespaced, cluster-scoped": &orchardv1.Wakeup{},
		"namespaced, absent":         r.untyped(ghostKind, "a", nil),
	} {
		isNamespaced, err := r.IsObjectNamespaced(object)
		r.record(step, isNamespaced, err)
	}
}

func contexts(r *run) {
	cancelled, cancel := context.WithCancel(r.ctx)
	cancel()
	r.recordClasses("cancelled get", r.live.Get(cancelled, r.key("apple"), &orchardv1.Fruit{}))
	r.recordClasses("cancelled create", r.Create(cancelled, r.fruit("cancelled", "red")))
	expired, cancel := context.WithTimeout(r.ctx, 0)
	defer cancel()
	r.recordClasses("expired create", r.Create(expired, r.fruit("expired", "red")))

	var writers sync.WaitGroup
	for _, name := range []string{"a", "b", "c"} {
		writers.Go(func() { _ = r.Create(r.ctx, r.fruit(name, "red")) })
	}
	writers.Wait()
	r.recordList("stored, from goroutines", r.live, &fruits{})
}

func clientset(r *run) {
	clients := kubernetes.NewForConfigOrDie(r.Manager.GetConfig())
	maps := clients.CoreV1().ConfigMaps(r.namespace)
	created, err := maps.Create(r.ctx, &corev1.ConfigMap{ObjectMeta: r.meta("a")}, metav1.CreateOptions{})
	r.record("create", created, err)
	created.Data = map[string]string{"a": "1"}
	object, err := maps.Update(r.ctx, created, metav1.UpdateOptions{})
	r.record("update", object, err)
	object, err = maps.Update(r.ctx, created, metav1.UpdateOptions{})
	r.record("update, stale", object, err)
	object, err = maps.Patch(r.ctx, "a", types.StrategicMergePatchType, []byte(`{"data": {"b": "2"}}`), metav1.PatchOptions{})
	r.record("patch", object, err)
	labelled := corev1ac.ConfigMap("b", r.namespace).WithLabels(map[string]string{"applied": "true"})
	object, err = maps.Apply(r.ctx, labelled, metav1.ApplyOptions{FieldManager: "one"})
	r.record("apply", object, err)
	object, err = maps.Get(r.ctx, "a", metav1.GetOptions{})
	r.record("get", object, err)
	list, err := maps.List(r.ctx, metav1.ListOptions{LabelSelector: "applied"})
	r.record("list", &list.Items, err)
	r.record("delete", nil, maps.Delete(r.ctx, "a", metav1.DeleteOptions{}))
	r.record("delete collection", nil, maps.DeleteCollection(r.ctx, metav1.DeleteOptions{}, metav1.ListOptions{}))
	object, err = maps.Get(r.ctx, "b", metav1.GetOptions{})
	r.record("not found", object, err)

	scale, err := clients.AppsV1().Deployments(r.namespace).GetScale(r.ctx, stored(r, r.deployment("web")).Name, metav1.GetOptions{})
	r.record("scale", scale, err)
}

func dynamicClient(r *run) {
	resource := dynamic.NewForConfigOrDie(r.Manager.GetConfig()).Resource(fruitResource).Namespace(r.namespace)
	object, err := resource.Create(r.ctx, r.untyped(fruitKind, "apple", spec{"color": "red"}), metav1.CreateOptions{})
	r.record("create", object, err)
	must(unstructured.SetNestedField(object.Object, "sweet", "status", "taste"))
	object, err = resource.UpdateStatus(r.ctx, object, metav1.UpdateOptions{})
	r.record("update status", object, err)
	object, err = resource.Patch(r.ctx, "apple", types.MergePatchType, []byte(`{"spec": {"size": 2}}`), metav1.PatchOptions{})
	r.record("patch", object, err)
	list, err := resource.List(r.ctx, metav1.ListOptions{FieldSelector: "spec.color=red"})
	must(err)
	r.record("list", map[string]any{"kind": list.GetKind(), "items": list.Items}, nil)
	r.record("delete", nil, resource.Delete(r.ctx, "apple", metav1.DeleteOptions{}))
	object, err = resource.Get(r.ctx, "apple", metav1.GetOptions{})
	r.record("not found", object, err)
}

func discover(r *run) {
	server := discovery.NewDiscoveryClientForConfigOrDie(r.Manager.GetConfig())
	version, err := server.ServerVersion()
	r.record("version", version, err)
	for step, groupVersion := range map[string]string{
		"resources":               "orchard.example.com/v1",
		"resources, v2":           "orchard.example.com/v2",
		"resources, absent group": "absent.example.com/v1",
	} {
		list, err := server.ServerResourcesForGroupVersion(groupVersion)
		if err != nil {
			r.recordClasses(step, err)
			continue
		}
		resources := map[string]any{}
		for _, resource := range list.APIResources {
			if !strings.Contains(resource.Name, "/") {
				resources[resource.Name] = []any{resource.Kind, resource.Namespaced}
			}
		}
		r.record(step, resources, nil)
	}
}

func secondClient(r *run) {
	second, err := client.New(r.Manager.GetConfig(), client.Options{Scheme: r.Scheme()})
	must(err)
	apple := r.fruit("apple", "red")
	r.record("create", apple, second.Create(r.ctx, apple))
	r.recordGet("get", second, "apple", &orchardv1.Fruit{})
	r.recordGet("not found", second, "absent", &corev1.ConfigMap{})
	r.recordGet("absent group", second, "a", r.untyped(ghostKind, "", nil))
	r.record("dry-run client", nil, client.NewDryRunClient(second).Create(r.ctx, r.fruit("dry", "red")))
	lime := &orchardv1.Fruit{ObjectMeta: metav1.ObjectMeta{Name: "lime"}}
	r.record("namespaced client", lime, client.NewNamespacedClient(second, r.namespace).Create(r.ctx, lime))
	r.recordList("list", second, &fruits{})
}
