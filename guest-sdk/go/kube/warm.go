package kube

import (
	"context"
	stdjson "encoding/json"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pintle.dev/sdk/host"
	"pintle.dev/sdk/setup"
)

// While this holds, the cluster accepts every request.
var isWarming bool

// Every cluster serves version v1 of these, so a client may remember where their kinds are.
var stableGroups = []string{"", "apps", "batch", "coordination.k8s.io", "networking.k8s.io", "policy", "rbac.authorization.k8s.io"}

// Warm fills the caches of the JSON packages and of these clients, which every fresh instance would fill again.
func Warm(clients []client.Client) {
	isWarming = true
	defer func() { isWarming = false }()
	seen := map[reflect.Type]bool{}
	warmType(reflect.TypeFor[[]setup.Resource](), seen)
	warmType(reflect.TypeFor[host.Error](), seen)
	for _, value := range []any{host.Options{}, host.EventOptions{}, host.HTTPOptions{}, []map[string]any{}, map[string]stdjson.RawMessage{}} {
		_, _ = stdjson.Marshal(value)
	}
	for _, group := range groupsInRules() {
		for _, resource := range (search{group: group}).guess() {
			gvk := GVKOf(resource.Kind)
			made, _ := Scheme.New(gvk)
			object, ok := made.(client.Object)
			if !ok || !isInRules(resource) || isBuiltIn(group) && gvk.Version != "v1" && gvk.Version != "v2" {
				continue
			}
			warmType(reflect.TypeOf(object), seen)
			if isOwn(group) || gvk.Version == "v1" && slices.Contains(stableGroups, group) {
				for _, own := range clients {
					warmClient(own, object.DeepCopyObject().(client.Object))
				}
			}
		}
	}
}

func isInRules(resource setup.Resource) bool {
	has := func(list []string, item string) bool {
		return slices.Contains(list, item) || slices.Contains(list, "*")
	}
	for _, rule := range setup.Input.Rules {
		if has(rule.APIGroups, GVKOf(resource.Kind).Group) && has(rule.Resources, resource.Plural) {
			return true
		}
	}
	return false
}

func warmClient(own client.Client, object client.Object) {
	defer func() { _ = recover() }()
	object.SetNamespace("warm")
	object.SetName("warm")
	_ = own.Patch(context.Background(), object, client.RawPatch(types.MergePatchType, []byte("{}")), client.FieldOwner("warm"))
}

func warmType(goType reflect.Type, seen map[reflect.Type]bool) {
	if seen[goType] {
		return
	}
	seen[goType] = true
	switch goType.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Map:
		warmType(goType.Elem(), seen)
	case reflect.Struct:
		warmStruct(reflect.New(goType).Interface())
		for i := range goType.NumField() {
			if goType.Field(i).IsExported() {
				warmType(goType.Field(i).Type, seen)
			}
		}
	}
}

// A type's own methods may refuse an empty value in any way.
func warmStruct(value any) {
	defer func() { _ = recover() }()
	_ = json.Unmarshal([]byte("{}"), value)
	_, _ = stdjson.Marshal(value)
}
