package kube

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pintle.dev/sdk/host"
)

// A View is what one of upstream's informers would hold: a kind, as one Go type, narrowed by cache.Options.
type View struct {
	GVK    schema.GroupVersionKind
	goType reflect.Type
	// By namespace. The empty one stands for all others.
	configs map[string]cache.Config
	// For a cluster-scoped object.
	common  cache.Config
	indexes map[string]*index
}

// Watch is an entry of the manifest.
type Watch struct {
	host.Kind
	Trigger         map[string]any `json:"trigger"`
	MetadataOnly    bool           `json:"metadataOnly"`
	Optional        bool           `json:"optional,omitempty"`
	LabelSelector   string         `json:"labelSelector,omitempty"`
	FieldSelector   string         `json:"fieldSelector,omitempty"`
	ComputedIndexes []string       `json:"computedIndexes,omitempty"`
}

func newView(gvk schema.GroupVersionKind, goType reflect.Type, options cache.Options, own cache.ByObject) *View {
	defaults := cache.Config{LabelSelector: options.DefaultLabelSelector, FieldSelector: options.DefaultFieldSelector, Transform: options.DefaultTransform}
	forKind := cache.Config{LabelSelector: own.Label, FieldSelector: own.Field, Transform: own.Transform}
	view := &View{GVK: gvk, goType: goType, common: merged(forKind, defaults), configs: map[string]cache.Config{}, indexes: map[string]*index{}}
	namespaces := own.Namespaces
	if namespaces == nil {
		namespaces = options.DefaultNamespaces
	}
	for namespace, config := range namespaces {
		view.configs[namespace] = merged(config, forKind, options.DefaultNamespaces[namespace], defaults)
	}
	return view
}

// merged takes each member from the first that has it.
func merged(configs ...cache.Config) (result cache.Config) {
	for _, config := range configs {
		if result.LabelSelector == nil {
			result.LabelSelector = config.LabelSelector
		}
		if result.FieldSelector == nil {
			result.FieldSelector = config.FieldSelector
		}
		if result.Transform == nil {
			result.Transform = config.Transform
		}
	}
	return result
}

func (v *View) configFor(namespace string) (cache.Config, bool) {
	if namespace == "" || len(v.configs) == 0 {
		return v.common, true
	}
	config, ok := v.configs[namespace]
	if !ok {
		config, ok = v.configs[cache.AllNamespaces]
	}
	return config, ok
}

func (v *View) isMetadataOnly() bool {
	return v.goType == reflect.TypeFor[metav1.PartialObjectMetadata]()
}

func (v *View) selectsBeyondMetadata() bool {
	isBeyond := func(own fields.Requirement) bool { return !strings.HasPrefix(own.Field, "metadata.") }
	selector := v.common.FieldSelector
	return v.isMetadataOnly() && len(v.configs) == 0 && selector != nil && slices.ContainsFunc(selector.Requirements(), isBeyond)
}

// Watch has the selectors that hold in every namespace, for the server to apply.
func (v *View) Watch(trigger string) Watch {
	watch := Watch{Kind: KindOf(v.GVK), Trigger: map[string]any{"type": trigger}, MetadataOnly: v.isMetadataOnly(), Optional: probed[v.GVK.Group]}
	if len(v.configs) == 0 && v.common.LabelSelector != nil {
		watch.LabelSelector = v.common.LabelSelector.String()
	}
	if len(v.configs) == 0 && v.common.FieldSelector != nil {
		watch.FieldSelector = v.common.FieldSelector.String()
	}
	return watch
}

// IsAsWatched tells whether it has every object that the host's watch has.
func (v *View) IsAsWatched() bool {
	return len(v.configs) == 0 && (v.common.LabelSelector == nil || !selectsNothing(v.common.LabelSelector))
}

func selectsNothing(selector labels.Selector) bool {
	_, isSelectable := selector.Requirements()
	return !isSelectable
}

// Decode returns nil for no data, and for an object that the view leaves out.
func (v *View) Decode(data []byte) (client.Object, error) {
	if data == nil {
		return nil, nil
	}
	object := reflect.New(v.goType).Interface().(client.Object)
	if err := json.Unmarshal(data, object); err != nil {
		return nil, fmt.Errorf("decoding a %s: %w", v.GVK.Kind, err)
	}
	config, ok := v.configFor(object.GetNamespace())
	if !ok || config.LabelSelector != nil && !config.LabelSelector.Matches(labels.Set(object.GetLabels())) {
		return nil, nil
	}
	if selector := config.FieldSelector; selector != nil && !selector.Empty() {
		if matches, err := v.matchesFields(selector, data); !matches {
			return nil, err
		}
	}
	if config.Transform == nil {
		return object, nil
	}
	transformed, err := config.Transform(object)
	if object, ok = transformed.(client.Object); !ok && err == nil {
		err = fmt.Errorf("the cache's transform made a %T of a %s", transformed, v.GVK.Kind)
	}
	return object, err
}

// matchesFields takes each field for a path, as it is in nearly every kind.
func (v *View) matchesFields(selector fields.Selector, data []byte) (bool, error) {
	var document map[string]any
	if err := json.Unmarshal(data, &document); err != nil {
		return false, err
	}
	values := fields.Set{}
	for _, requirement := range selector.Requirements() {
		value, isSet, _ := unstructured.NestedFieldNoCopy(document, strings.Split(requirement.Field, ".")...)
		switch {
		case isSet:
			values[requirement.Field] = fmt.Sprint(value)
		case v.selectsBeyondMetadata():
			// Only the server can tell, and it has.
			return true, nil
		case v.isMetadataOnly() && !strings.HasPrefix(requirement.Field, "metadata."):
			return false, fmt.Errorf("a Pintle plugin cannot cache the metadata of %s by %s in only some namespaces", v.GVK.Kind, requirement.Field)
		case requirement.Value == "false" || requirement.Value == "0":
			// The zero value, which is left out of JSON.
			values[requirement.Field] = requirement.Value
		}
	}
	return selector.Matches(values), nil
}
