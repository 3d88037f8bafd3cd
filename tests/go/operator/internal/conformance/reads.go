package conformance

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	orchardv1 "example.com/orchard/api/v1"
)

type fruits = orchardv1.FruitList

// IndexFruits adds the indexes that the rows use.
func IndexFruits(indexer client.FieldIndexer) error {
	color := func(fruit client.Object) []string { return []string{fruit.(*orchardv1.Fruit).Spec.Color} }
	tags := func(fruit client.Object) []string { return fruit.(*orchardv1.Fruit).Spec.Tags }
	return errors.Join(
		indexer.IndexField(context.Background(), &orchardv1.Fruit{}, "color", color),
		indexer.IndexField(context.Background(), &orchardv1.Fruit{}, ".spec.tags", tags),
	)
}

func get(r *run) {
	r.fillBasket()
	r.awaitCache(stored(r, &corev1.ConfigMap{ObjectMeta: r.meta("map"), BinaryData: map[string][]byte{"a": {0, 255}}}))
	for prefix, reader := range map[string]client.Reader{"cached": r.Client, "live": r.live} {
		r.recordGet(prefix+" typed", reader, "apple", &orchardv1.Fruit{})
		r.recordGet(prefix+" built-in", reader, "map", &corev1.ConfigMap{})
		r.recordGet(prefix+" unstructured", reader, "apple", r.untyped(fruitKind, "", nil))
		r.recordGet(prefix+" metadata", reader, "apple", r.partial(fruitKind, ""))
		r.recordGet(prefix+" into a used object", reader, "plum", r.fruit("other", "pink", "stale"))
		r.recordGet(prefix+" absent", reader, "absent", &orchardv1.Fruit{})
		r.recordGet(prefix+" absent built-in", reader, "absent", &corev1.ConfigMap{})
		r.recordGet(prefix+" empty name", reader, "", &orchardv1.Fruit{})
	}

	changed := &orchardv1.Fruit{}
	must(r.Get(r.ctx, r.key("apple"), changed))
	changed.Spec.Tags[0] = "changed"
	r.recordGet("cached after changing a copy", r, "apple", &orchardv1.Fruit{})
}

func list(r *run) {
	r.fillBasket()
	notRed, err := labels.Parse("color notin (red)")
	must(err)
	r.recordList("all", r, &fruits{})
	r.recordList("labels", r, &fruits{}, client.MatchingLabels{"color": "red"})
	r.recordList("selector", r, &fruits{}, client.MatchingLabelsSelector{Selector: notRed})
	r.recordList("has labels", r, &fruits{}, client.HasLabels{"color"})
	r.recordList("no match", r, &fruits{}, client.HasLabels{"absent"})
	r.recordList("continue", r, &fruits{}, client.Continue("token"))

	// Which two the cache returns is not defined.
	limited := &fruits{}
	err = r.List(r.ctx, limited, r.here, client.Limit(2))
	r.record("limit", map[string]any{"count": len(limited.Items), "continue": limited.Continue}, err)

	green, listKind := client.MatchingLabels{"color": "green"}, orchardv1.GroupVersion.WithKind("FruitList")
	for prefix, reader := range map[string]client.Reader{"cached": r.Client, "live": r.live} {
		typed, untyped, partial := &fruits{}, &unstructured.UnstructuredList{}, &metav1.PartialObjectMetadataList{}
		untyped.SetGroupVersionKind(listKind)
		partial.SetGroupVersionKind(listKind)
		r.record(prefix+" typed items", &typed.Items, reader.List(r.ctx, typed, r.here, green))
		r.record(prefix+" unstructured items", &untyped.Items, reader.List(r.ctx, untyped, r.here, green))
		r.record(prefix+" metadata items", &partial.Items, reader.List(r.ctx, partial, r.here, green))
	}
}

func indexes(r *run) {
	r.fillBasket()
	r.recordList("one", r, &fruits{}, client.MatchingFields{"color": "red"})
	r.recordList("several values", r, &fruits{}, client.MatchingFields{".spec.tags": "crisp"})
	r.recordList("two", r, &fruits{}, client.MatchingFields{"color": "red", ".spec.tags": "sour"})
	r.recordList("with labels", r, &fruits{}, client.MatchingFields{".spec.tags": "sour"}, client.MatchingLabels{"color": "green"})
	r.recordList("no match", r, &fruits{}, client.MatchingFields{"color": "pink"})
	r.recordList("unknown", r, &fruits{}, client.MatchingFields{"size": "1"})
	r.recordList("not exact", r, &fruits{}, client.MatchingFieldsSelector{Selector: fields.OneTermNotEqualSelector("color", "red")})

	r.awaitCache(stored(r, r.fruit("quince", "ochre")))
	everywhere := &fruits{}
	err := r.List(r.ctx, everywhere, client.MatchingFields{"color": "ochre"})
	r.record("all namespaces", namesIn(everywhere), err)
}

func liveLists(r *run) {
	r.fillBasket()
	var pages [][]string
	for next := ""; len(pages) == 0 || next != ""; {
		page := &fruits{}
		must(r.live.List(r.ctx, page, r.here, client.Limit(3), client.Continue(next)))
		pages, next = append(pages, namesIn(page)), page.Continue
	}
	r.record("pages", pages, nil)
	r.recordList("labels", r.live, &fruits{}, client.MatchingLabels{"color": "red"})
	r.recordList("by name", r.live, &fruits{}, client.MatchingFields{"metadata.name": "lime"})
	r.recordList("selectable field", r.live, &fruits{}, client.MatchingFieldsSelector{Selector: fields.OneTermNotEqualSelector("spec.color", "red")})
	r.recordList("unsupported field", r.live, &fruits{}, client.MatchingFields{"spec.size": "1"})
}

func clusterScoped(r *run) {
	r.awaitCache(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: r.namespace}})
	for prefix, reader := range map[string]client.Reader{"cached": r.Client, "live": r.live} {
		namespace, namespaces := &corev1.Namespace{}, &corev1.NamespaceList{}
		r.record(prefix+" get", namespace, reader.Get(r.ctx, client.ObjectKey{Name: r.namespace}, namespace))
		r.recordGet(prefix+" get with a namespace", reader, "default", &corev1.Namespace{})
		r.recordGet(prefix+" absent", reader, "absent", &corev1.Namespace{})
		err := reader.List(r.ctx, namespaces, client.MatchingLabels{corev1.LabelMetadataName: "default"})
		r.record(prefix+" list", namesIn(namespaces), err)
	}
}

func cacheSelector(r *run) {
	stored(r, &corev1.Secret{ObjectMeta: r.meta("hidden")})
	selected := &corev1.Secret{ObjectMeta: r.meta("selected"), StringData: map[string]string{"a": "b"}}
	selected.Labels = map[string]string{"cached": "true"}
	r.awaitCache(stored(r, selected))
	r.recordGet("selected", r, "selected", &corev1.Secret{})
	r.recordGet("hidden", r, "hidden", &corev1.Secret{})
	r.recordList("cached list", r, &corev1.SecretList{})
	r.recordList("live list", r.live, &corev1.SecretList{})
}

// unregistered is in no scheme.
type unregistered struct{ corev1.ConfigMap }

var ghostKind = schema.GroupVersionKind{Group: "absent.example.com", Version: "v1", Kind: "Ghost"}

func unknownKinds(r *run) {
	r.recordGet("absent group", r, "a", r.untyped(ghostKind, "", nil))
	r.recordGet("absent kind", r, "a", r.untyped(orchardv1.GroupVersion.WithKind("Ghost"), "", nil))
	r.recordGet("absent version", r, "a", r.untyped(fruitKind.GroupKind().WithVersion("v9"), "", nil))
	r.record("create in an absent group", nil, r.Create(r.ctx, r.untyped(ghostKind, "a", nil)))
	r.recordGet("no kind", r, "a", &unstructured.Unstructured{})
	r.recordGet("not in the scheme", r, "a", &unregistered{})
	r.record("create of what is not in the scheme", nil, r.Create(r.ctx, &unregistered{}))
}
