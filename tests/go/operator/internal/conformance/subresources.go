package conformance

import (
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	orchardv1 "example.com/orchard/api/v1"
)

func status(r *run) {
	apple := stored(r, r.fruit("apple", "red"))
	stale := apple.DeepCopy()
	apple.Spec.Color, apple.Status.Taste = "dropped", "sweet"
	r.record("update", apple, r.Status().Update(r.ctx, apple))
	r.record("update, stale", stale, r.Status().Update(r.ctx, stale))

	before := apple.DeepCopy()
	apple.Status.Taste = "sour"
	r.record("patch", apple, r.Status().Patch(r.ctx, apple, client.MergeFrom(before)))
	apple.Status.Taste = "dry"
	r.record("dry run", apple, r.Status().Update(r.ctx, apple, client.DryRunAll))
	r.record("not found", nil, r.Status().Patch(r.ctx, r.fruit("absent", "red"), client.Merge))
	read := &orchardv1.Fruit{}
	r.record("get", read, r.SubResource("status").Get(r.ctx, apple, read))

	applied := r.untyped(fruitKind, "apple", nil)
	applied.Object["status"] = spec{"taste": "bitter"}
	configuration := client.ApplyConfigurationFromUnstructured(applied)
	r.record("apply", applied, r.Status().Apply(r.ctx, configuration, client.FieldOwner("taster"), client.ForceOwnership))
}

func subresources(r *run) {
	deployment, scale, scales := stored(r, r.deployment("web")), &autoscalingv1.Scale{}, r.SubResource("scale")
	r.record("get scale", scale, scales.Get(r.ctx, deployment, scale))
	stale := scale.DeepCopy()
	scale.Spec.Replicas = 3
	r.record("update scale", scale, scales.Update(r.ctx, deployment, client.WithSubResourceBody(scale)))
	r.record("update scale, stale", stale, scales.Update(r.ctx, deployment, client.WithSubResourceBody(stale)))
	five := client.RawPatch(types.MergePatchType, []byte(`{"spec": {"replicas": 5}}`))
	r.record("patch scale", scale, scales.Patch(r.ctx, deployment, five, client.WithSubResourceBody(scale)))
	r.record("scale, not found", nil, scales.Get(r.ctx, r.deployment("absent"), scale))

	account := stored(r, &corev1.ServiceAccount{ObjectMeta: r.meta("picker")})
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{Audiences: []string{"orchard"}}}
	err := r.SubResource("token").Create(r.ctx, account, request)
	r.record("token", map[string]any{"parts": len(strings.Split(request.Status.Token, ".")), "spec": request.Spec}, err)

	pod := stored(r, &corev1.Pod{ObjectMeta: r.meta("pod"), Spec: r.deployment("pod").Spec.Template.Spec})
	r.record("eviction", nil, r.SubResource("eviction").Create(r.ctx, pod, &policyv1.Eviction{}))
	r.record("eviction, not found", nil, r.SubResource("eviction").Create(r.ctx, pod, &policyv1.Eviction{}))

	review := &authorizationv1.SelfSubjectAccessReview{}
	review.Spec.ResourceAttributes = &authorizationv1.ResourceAttributes{Verb: "get", Resource: "configmaps"}
	r.record("access review", &review.Status.Allowed, r.Create(r.ctx, review))
}
