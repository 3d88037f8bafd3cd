package kube

import (
	"strings"
	_ "unsafe"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
)

// Host is in the URL of the cluster that the plugin runs for. No name server knows it.
const Host = "cluster.pintle.invalid"

//go:linkname config pintle.config
func config() *rest.Config {
	// The host paces the requests, and takes only JSON.
	return &rest.Config{Host: "http://" + Host, QPS: -1, ContentConfig: rest.ContentConfig{ContentType: "application/json"}}
}

func isLocal(config *rest.Config) bool { return config != nil && strings.Contains(config.Host, Host) }

// mapperFor leaves another cluster to upstream's mapper, which reaches it over HTTP.
//
//go:linkname mapperFor pintle.mapperFor
func mapperFor(config *rest.Config) meta.RESTMapper {
	if !isLocal(config) {
		return nil
	}
	return mapper{}
}

type mapper struct{}

// mapperOf hands what the searches find to apimachinery's mapper, whose rules and errors then apply.
func mapperOf(searches ...search) (meta.RESTMapper, error) {
	var versions []schema.GroupVersion
	var additions []func(*meta.DefaultRESTMapper)
	for _, s := range searches {
		resources, err := s.run()
		if err != nil {
			return nil, err
		}
		for _, resource := range resources {
			gvk, scope := GVKOf(resource.Kind), meta.RESTScopeRoot
			if resource.Namespaced {
				scope = meta.RESTScopeNamespace
			}
			if len(versions) == 0 || versions[len(versions)-1] != gvk.GroupVersion() {
				versions = append(versions, gvk.GroupVersion())
			}
			additions = append(additions, func(known *meta.DefaultRESTMapper) {
				version := gvk.GroupVersion()
				known.AddSpecific(gvk, version.WithResource(resource.Plural), version.WithResource(strings.ToLower(gvk.Kind)), scope)
			})
		}
	}
	known := meta.NewDefaultRESTMapper(versions)
	for _, add := range additions {
		add(known)
	}
	return known, nil
}

func byKind[T any](kind schema.GroupKind, versions []string, ask func(meta.RESTMapper, schema.GroupKind, ...string) (T, error)) (none T, err error) {
	var searches []search
	for _, version := range versions {
		searches = append(searches, search{group: kind.Group, version: version, kind: kind.Kind})
	}
	if searches == nil {
		searches = []search{{group: kind.Group, kind: kind.Kind}}
	}
	known, err := mapperOf(searches...)
	if err != nil {
		return none, err
	}
	return ask(known, kind, versions...)
}

// byResource searches the whole group, since the name may be a singular.
func byResource[T any](resource schema.GroupVersionResource, ask func(meta.RESTMapper, schema.GroupVersionResource) (T, error)) (none T, err error) {
	known, err := mapperOf(search{group: resource.Group, version: resource.Version})
	if err != nil {
		return none, err
	}
	return ask(known, resource)
}

func (mapper) RESTMapping(kind schema.GroupKind, versions ...string) (*meta.RESTMapping, error) {
	return byKind(kind, versions, meta.RESTMapper.RESTMapping)
}

func (mapper) RESTMappings(kind schema.GroupKind, versions ...string) ([]*meta.RESTMapping, error) {
	return byKind(kind, versions, meta.RESTMapper.RESTMappings)
}

func (mapper) KindFor(resource schema.GroupVersionResource) (schema.GroupVersionKind, error) {
	return byResource(resource, meta.RESTMapper.KindFor)
}

func (mapper) KindsFor(resource schema.GroupVersionResource) ([]schema.GroupVersionKind, error) {
	return byResource(resource, meta.RESTMapper.KindsFor)
}

func (mapper) ResourceFor(resource schema.GroupVersionResource) (schema.GroupVersionResource, error) {
	return byResource(resource, meta.RESTMapper.ResourceFor)
}

func (mapper) ResourcesFor(resource schema.GroupVersionResource) ([]schema.GroupVersionResource, error) {
	return byResource(resource, meta.RESTMapper.ResourcesFor)
}

func (mapper) ResourceSingularizer(plural string) (string, error) {
	var searches []search
	for _, group := range groupsInRules() {
		searches = append(searches, search{group: group, plural: plural})
	}
	known, err := mapperOf(searches...)
	if err != nil {
		return plural, err
	}
	return known.ResourceSingularizer(plural)
}
