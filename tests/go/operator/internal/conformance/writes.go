package conformance

import (
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	orchardv1 "example.com/orchard/api/v1"
)

type spec = map[string]any

func create(r *run) {
	try := func(step string, object client.Object, options ...client.CreateOption) {
		r.record(step, object, r.Create(r.ctx, object, options...))
	}
	apple := r.fruit("apple", "red", "é <&>")
	apple.Spec.Size, apple.Status.Taste = 1<<53+1, "dropped"
	try("typed", apple)
	try("built-in", &corev1.ConfigMap{ObjectMeta: r.meta("map"), Data: map[string]string{"a": ""}})
	try("unstructured", r.untyped(fruitKind, "lime", spec{"size": int64(2)}))
	try("metadata", r.partial(fruitKind, "partial"))
	try("already exists", r.fruit("apple", "red"))
	try("invalid", r.untyped(fruitKind, "negative", spec{"size": int64(-1)}))
	try("invalid name", r.fruit("Capital", "red"))
	try("no name", r.fruit("", "red"))
	try("absent namespace", &orchardv1.Fruit{ObjectMeta: metav1.ObjectMeta{Namespace: "absent", Name: "a"}})
	try("no namespace", &orchardv1.Fruit{ObjectMeta: metav1.ObjectMeta{Name: "a"}})
	try("dry run", r.fruit("dry", "red"), client.DryRunAll)
	try("unknown field", r.untyped(fruitKind, "lax", spec{"smell": "none"}))
	try("unknown field, strict", r.untyped(fruitKind, "strict", spec{"smell": "none"}), client.FieldValidation("Strict"))

	// A conflict names the field's owner.
	must(r.Create(r.ctx, r.fruit("owned", "red"), client.FieldOwner("grower")))
	rival := client.ApplyConfigurationFromUnstructured(r.untyped(fruitKind, "owned", spec{"color": "blue"}))
	r.record("field owner", nil, r.Apply(r.ctx, rival, client.FieldOwner("rival")))

	seed := r.fruit("", "red")
	seed.GenerateName = "seed-"
	suffix, found := strings.CutPrefix(stored(r, seed).Name, "seed-")
	r.record("generated name", found && len(suffix) == 5, r.Delete(r.ctx, seed))
	r.recordList("stored", r.live, &fruits{})
}

func update(r *run) {
	try := func(step string, object client.Object, options ...client.UpdateOption) {
		r.record(step, object, r.Update(r.ctx, object, options...))
	}
	apple := stored(r, r.fruit("apple", "red", "sweet"))
	stale := apple.DeepCopy()
	apple.Spec, apple.Status.Taste = orchardv1.FruitSpec{Color: "green"}, "dropped"
	try("typed", apple)
	try("conflict", stale)
	try("no resource version", r.fruit("apple", "blue"))
	absent := r.fruit("absent", "red")
	absent.ResourceVersion = apple.ResourceVersion
	try("not found", absent)

	version := apple.ResourceVersion
	err := r.Update(r.ctx, apple)
	r.record("no change keeps the version", apple.ResourceVersion == version, err)
	apple.Spec.Size = 5
	try("dry run", apple, client.DryRunAll)
	apple.Spec.Size = -1
	try("invalid", apple)
	untyped := r.untyped(fruitKind, "apple", spec{"size": int64(7)})
	untyped.SetResourceVersion(version)
	try("unstructured", untyped)

	stored(r, &corev1.ConfigMap{ObjectMeta: r.meta("map"), Data: map[string]string{"old": "1"}})
	owned := &corev1.ConfigMap{ObjectMeta: r.meta("map"), Data: map[string]string{"new": "1"}}
	must(controllerutil.SetControllerReference(apple, owned, r.Scheme()))
	try("unconditional, with a new owner", owned)
}

func patch(r *run) {
	apple := stored(r, r.fruit("apple", "red", "sweet"))
	first := apple.DeepCopy()
	try := func(step string, object client.Object, patch client.Patch, options ...client.PatchOption) {
		r.record(step, object, r.Patch(r.ctx, object, patch, options...))
	}
	raw := func(kind types.PatchType, text string) client.Patch { return client.RawPatch(kind, []byte(text)) }
	lockedAt := func(before client.Object) client.Patch {
		return client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})
	}

	apple.Spec.Size, apple.Spec.Tags = 2, nil
	try("merge", apple, client.MergeFrom(first))
	second := apple.DeepCopy()
	apple.Spec.Size = 3
	try("optimistic lock", apple, lockedAt(second))
	stale := first.DeepCopy()
	stale.Spec.Color = "green"
	try("optimistic lock, stale", stale, lockedAt(first))
	try("merge, stale", stale, client.MergeFrom(first))
	try("empty", apple, client.MergeFrom(apple.DeepCopy()))
	try("json", apple, raw(types.JSONPatchType, `[{"op": "add", "path": "/spec/tags", "value": ["added"]}]`))
	try("json, failed test", apple, raw(types.JSONPatchType, `[{"op": "test", "path": "/spec/size", "value": 9}]`))
	try("dry run", apple, raw(types.MergePatchType, `{"spec": {"size": 9}}`), client.DryRunAll)
	try("invalid", apple, raw(types.MergePatchType, `{"spec": {"size": -1}}`))
	r.recordClasses("strict", r.Patch(r.ctx, apple, raw(types.MergePatchType, `{"smell": "none"}`), client.FieldValidation("Strict")))
	try("not found", r.fruit("absent", "red"), raw(types.MergePatchType, `{}`))
	try("metadata", r.partial(fruitKind, "apple"), raw(types.MergePatchType, `{"metadata": {"labels": {"color": "pink"}}}`))
	try("unstructured", r.untyped(fruitKind, "apple", spec{"size": int64(4)}), client.Merge)
	try("strategic, custom kind", apple, raw(types.StrategicMergePatchType, `{}`))

	deployment := stored(r, r.deployment("web"))
	before := deployment.DeepCopy()
	deployment.Spec.Template.Spec.Containers[1].Image = "new"
	err := r.Patch(r.ctx, deployment, client.StrategicMergeFrom(before))
	images := map[string]string{}
	for _, container := range deployment.Spec.Template.Spec.Containers {
		images[container.Name] = container.Image
	}
	r.record("strategic", images, err)
}

func apply(r *run) {
	one, two := client.FieldOwner("one"), client.FieldOwner("two")
	viaPatch := func(step string, fields spec, options ...client.PatchOption) {
		object := r.untyped(fruitKind, "apple", fields)
		r.record(step, object, r.Patch(r.ctx, object, client.Apply, options...))
	}
	viaPatch("patch creates", spec{"color": "red", "size": int64(1)}, one)
	viaPatch("patch conflicts", spec{"color": "green"}, two)
	viaPatch("patch by force", spec{"color": "green"}, two, client.ForceOwnership)
	viaPatch("patch drops a field", spec{"tags": []any{"kept"}}, one)
	typed := r.fruit("lime", "green")
	typed.SetGroupVersionKind(fruitKind)
	r.record("patch typed", typed, r.Patch(r.ctx, typed, client.Apply, one))

	viaApply := func(step, value string, options ...client.ApplyOption) {
		configuration := corev1ac.ConfigMap("map", r.namespace).WithData(map[string]string{"a": value})
		r.record(step, configuration, r.Apply(r.ctx, configuration, options...))
	}
	viaApply("creates", "1", one)
	viaApply("conflicts", "2", two)
	viaApply("by force", "2", two, client.ForceOwnership)
	viaApply("dry run", "3", two, client.DryRunAll)
	untyped := r.untyped(fruitKind, "plum", spec{"color": "blue"})
	r.record("unstructured", untyped, r.Apply(r.ctx, client.ApplyConfigurationFromUnstructured(untyped), one))
}

func deleteOne(r *run) {
	// Keeps what is left of the object.
	try := func(step string, object client.Object, options ...client.DeleteOption) {
		err := r.Delete(r.ctx, object, options...)
		left := &orchardv1.Fruit{}
		if gone := r.live.Get(r.ctx, client.ObjectKeyFromObject(object), left); gone != nil {
			must(client.IgnoreNotFound(gone))
			r.record(step, "gone", err)
			return
		}
		r.record(step, map[string]any{"deleting": left.DeletionTimestamp != nil, "finalizers": left.Finalizers}, err)
	}
	fresh := func(name string) *orchardv1.Fruit { return stored(r, r.fruit(name, "red")) }
	apple := fresh("apple")
	try("dry run", apple, client.DryRunAll)
	try("wrong uid", apple, client.Preconditions{UID: new(types.UID("other"))})
	try("wrong version", apple, client.Preconditions{ResourceVersion: new("1")})
	try("right preconditions", apple, client.Preconditions{UID: &apple.UID, ResourceVersion: &apple.ResourceVersion})
	try("not found", apple)
	try("background", fresh("background"), client.PropagationPolicy(metav1.DeletePropagationBackground), client.GracePeriodSeconds(0))
	try("foreground", fresh("foreground"), client.PropagationPolicy(metav1.DeletePropagationForeground))
	try("orphan", fresh("orphan"), client.PropagationPolicy(metav1.DeletePropagationOrphan))
	try("unstructured", r.untyped(fruitKind, fresh("untyped").Name, nil))
	try("metadata", r.partial(fruitKind, fresh("partial").Name))

	held := r.fruit("held", "red")
	held.Finalizers = []string{"orchard.example.com/held"}
	try("finalizer", stored(r, held))

	// Without a precondition, the uid in the object does not matter.
	fresh("apple")
	try("a namesake", apple)
}

func deleteAllOf(r *run) {
	r.fillBasket()
	// Keeps the names that are left.
	try := func(step string, options ...client.DeleteAllOfOption) {
		err := r.DeleteAllOf(r.ctx, &orchardv1.Fruit{}, append(options, r.here)...)
		left := &fruits{}
		must(r.live.List(r.ctx, left, r.here))
		r.record(step, namesIn(left), err)
	}
	try("dry run", client.DryRunAll)
	try("labels", client.MatchingLabels{"color": "red"})
	try("fields", client.MatchingFields{"metadata.name": "lime"})
	try("unsupported field", client.MatchingFields{"spec.size": "1"})
	try("all")
}

// deployment is not stored yet. It has the containers a and b.
func (r *run) deployment(name string) *appsv1.Deployment {
	labels := map[string]string{"app": name}
	return &appsv1.Deployment{ObjectMeta: r.meta(name), Spec: appsv1.DeploymentSpec{
		Selector: &metav1.LabelSelector{MatchLabels: labels},
		Template: corev1.PodTemplateSpec{
			ObjectMeta: metav1.ObjectMeta{Labels: labels},
			Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "a", Image: "old"}, {Name: "b", Image: "old"}}},
		},
	}}
}
