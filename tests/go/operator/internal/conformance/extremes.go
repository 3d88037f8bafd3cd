package conformance

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	orchardv1 "example.com/orchard/api/v1"
)

// extremes has keys and selectors that no object could match, and objects near the largest size.
func extremes(r *run) {
	r.awaitCache(stored(r, r.fruit("apple", "red")))
	r.record("get, no name", nil, r.Get(r.ctx, r.key(""), &orchardv1.Fruit{}))
	r.record("get, no namespace", nil, r.Get(r.ctx, client.ObjectKey{Name: "apple"}, &orchardv1.Fruit{}))
	var fruits orchardv1.FruitList
	err := r.List(r.ctx, &fruits, r.here, client.MatchingLabels{"color": strings.Repeat("red ", 20)})
	r.record("list, impossible label", len(fruits.Items), err)

	ghosts := &unstructured.UnstructuredList{}
	ghosts.SetGroupVersionKind(ghostKind.GroupVersion().WithKind("GhostList"))
	r.record("list, kind not served", classesOf(r.Manager.GetCache().List(r.ctx, ghosts)), nil)

	text := strings.Repeat("é", 450_000)
	for _, name := range []string{"a", "b", "c"} {
		r.awaitCache(stored(r, &corev1.ConfigMap{ObjectMeta: r.meta(name), Data: map[string]string{"text": text}}))
	}
	for step, reader := range map[string]client.Reader{"large, cached": r.Client, "large, live": r.live} {
		var maps corev1.ConfigMapList
		err := reader.List(r.ctx, &maps, r.here)
		var whole []bool
		for _, item := range maps.Items {
			whole = append(whole, item.Data["text"] == text)
		}
		r.record(step, whole, err)
	}
	must(r.DeleteAllOf(r.ctx, &corev1.ConfigMap{}, r.here))
}
