// Package kube stands in for the API server and the informer cache, so that upstream's own clients run on the host's.
package kube

import (
	"cmp"
	"encoding/json"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"
	builtin "k8s.io/client-go/kubernetes/scheme"

	"pintle.dev/sdk/host"
	"pintle.dev/sdk/setup"
)

// Scheme is the manager's.
var Scheme *runtime.Scheme

// A search is within one group. An empty member stands for any, and then for each kind's preferred version.
type search struct{ group, version, kind, plural string }

var (
	// Each resource that a client was told of, so that its paths can be read.
	byPath = map[schema.GroupVersionResource]setup.Resource{}
	found  = map[search][]setup.Resource{}
	// The groups about which set-up asked, and had to be given a guess.
	probed = map[string]bool{}
)

var clusterScoped = strings.Fields(`APIService CSIDriver CSINode CertificateSigningRequest ClusterRole ClusterRoleBinding
	ClusterTrustBundle ComponentStatus CustomResourceDefinition DeviceClass DeviceTaintRule FlowSchema IPAddress IngressClass
	MutatingAdmissionPolicy MutatingAdmissionPolicyBinding MutatingWebhookConfiguration Namespace Node PersistentVolume
	PriorityClass PriorityLevelConfiguration ResourceSlice RuntimeClass SelfSubjectAccessReview SelfSubjectReview
	SelfSubjectRulesReview ServiceCIDR StorageClass StorageVersion StorageVersionMigration SubjectAccessReview TokenReview
	ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding ValidatingWebhookConfiguration VolumeAttachment VolumeAttributesClass`)

func KindOf(gvk schema.GroupVersionKind) host.Kind {
	return host.Kind{APIVersion: gvk.GroupVersion().String(), Kind: gvk.Kind}
}

func GVKOf(kind host.Kind) schema.GroupVersionKind {
	return schema.FromAPIVersionAndKind(kind.APIVersion, kind.Kind)
}

func (s search) matches(resource setup.Resource) bool {
	gvk := GVKOf(resource.Kind)
	fits := func(wanted, own string) bool { return wanted == "" || wanted == own }
	return s.group == gvk.Group && fits(s.version, gvk.Version) && fits(s.kind, gvk.Kind) && fits(s.plural, resource.Plural)
}

func (s search) run() ([]setup.Resource, error) {
	if resources, ok := found[s]; ok {
		return resources, nil
	}
	var resources []setup.Resource
	if setup.IsOver {
		var err error
		if resources, err = s.ask(); err != nil {
			return nil, err
		}
	} else {
		noteProbe(s.group)
		resources = s.guess()
	}
	for _, resource := range resources {
		byPath[GVKOf(resource.Kind).GroupVersion().WithResource(resource.Plural)] = resource
	}
	// As upstream's mapper, it forgets no kind, and asks again about one that was missing.
	if setup.IsOver && s.kind != "" && len(resources) > 0 {
		found[s] = resources
	}
	return resources, nil
}

func (s search) ask() (resources []setup.Resource, err error) {
	pattern := schema.GroupVersionKind{Group: s.group, Version: cmp.Or(s.version, "*"), Kind: s.kind}
	data, err := host.Discover(KindOf(pattern), host.Options{Resource: s.plural})
	switch {
	case host.Is(err, host.Forbidden) && isBuiltIn(s.group):
		// The scope of a kind outside the rules is no secret.
		return s.guess(), nil
	case err != nil:
		return nil, statusError(err)
	}
	return resources, json.Unmarshal(data, &resources)
}

// guess answers without a cluster: from the operator's CRDs, or else from the types in its scheme.
func (s search) guess() (resources []setup.Resource) {
	if slices.Contains(setup.Input.Absent, s.group) {
		return nil
	}
	for _, resource := range setup.Input.Resources {
		if s.matches(resource) {
			resources = append(resources, resource)
		}
	}
	if len(resources) > 0 {
		return resources
	}
	for _, scheme := range schemes() {
		for gvk, goType := range scheme.AllKnownTypes() {
			if gvk.Group != s.group || gvk.Version == runtime.APIVersionInternal || !reflect.PointerTo(goType).Implements(reflect.TypeFor[metav1.Object]()) {
				continue
			}
			if resource := guessResource(gvk); s.matches(resource) && !slices.Contains(resources, resource) {
				resources = append(resources, resource)
			}
		}
	}
	if len(resources) == 0 && s.version != "" && s.kind != "" && !isBuiltIn(s.group) {
		return []setup.Resource{guessResource(schema.GroupVersionKind{Group: s.group, Version: s.version, Kind: s.kind})}
	}
	slices.SortFunc(resources, func(a, b setup.Resource) int {
		return cmp.Or(version.CompareKubeAwareVersionStrings(GVKOf(b.Kind).Version, GVKOf(a.Kind).Version), cmp.Compare(a.Plural, b.Plural))
	})
	return resources
}

func guessResource(gvk schema.GroupVersionKind) setup.Resource {
	plural, _ := meta.UnsafeGuessKindToResource(gvk)
	isClusterScoped := isBuiltIn(gvk.Group) && slices.Contains(clusterScoped, gvk.Kind)
	return setup.Resource{Kind: KindOf(gvk), Plural: plural.Resource, Namespaced: !isClusterScoped}
}

func schemes() []*runtime.Scheme {
	if Scheme == nil {
		return []*runtime.Scheme{builtin.Scheme}
	}
	return []*runtime.Scheme{builtin.Scheme, Scheme}
}

func isBuiltIn(group string) bool {
	return builtin.Scheme.IsGroupRegistered(group) || group == "apiextensions.k8s.io" || group == "apiregistration.k8s.io"
}

func isOwn(group string) bool {
	return slices.ContainsFunc(setup.Input.Resources, search{group: group}.matches)
}

func noteProbe(group string) {
	if isWarming || isBuiltIn(group) || isOwn(group) || probed[group] || slices.Contains(setup.Input.Absent, group) {
		return
	}
	probed[group] = true
	setup.Warn("set-up asks about the API group %s (%s), and is told that the cluster has it. Watches on it wait for its CRDs. To say that it is missing, list it under `absent`", group, setup.Place())
}

// noMatch is the error for a kind that the cluster does not serve, or else nil.
func noMatch(gvk schema.GroupVersionKind) error {
	if _, err := (mapper{}).RESTMapping(gvk.GroupKind(), gvk.Version); meta.IsNoMatchError(err) {
		return err
	}
	return nil
}

// IsNamespaced is true for a kind about which nothing is known.
func IsNamespaced(gvk schema.GroupVersionKind) bool {
	resources, _ := search{group: gvk.Group, version: gvk.Version, kind: gvk.Kind}.run()
	return len(resources) == 0 || resources[0].Namespaced
}
