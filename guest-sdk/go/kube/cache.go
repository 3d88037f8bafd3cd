package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"time"
	_ "unsafe"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	builtin "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"pintle.dev/sdk/setup"
)

// Cache reads from the host's. Here as elsewhere, a nil interface stands for the methods of later releases.
type Cache struct {
	cache.Cache
	options  cache.Options
	byObject map[schema.GroupVersionKind]cache.ByObject
	views    map[viewKey]*View
}

type viewKey struct {
	gvk    schema.GroupVersionKind
	goType reflect.Type
}

// SyncPeriod is the shortest that any cache has for any kind, or else 0.
var SyncPeriod time.Duration

// Only later releases have the field in all their options.
func noteSyncPeriod(options any) {
	if field := reflect.ValueOf(options).FieldByName("SyncPeriod"); field.IsValid() && !field.IsNil() {
		if period := time.Duration(field.Elem().Int()); period > 0 && (SyncPeriod == 0 || period < SyncPeriod) {
			SyncPeriod = period
		}
	}
}

//go:linkname newCache pintle.newCache
func newCache(config *rest.Config, options cache.Options) (cache.Cache, error) {
	if !isLocal(config) {
		return nil, errors.New("a Pintle plugin cannot watch another cluster: use a client with no cache")
	}
	options.Scheme = cmp.Or(options.Scheme, builtin.Scheme)
	c := &Cache{options: options, byObject: map[schema.GroupVersionKind]cache.ByObject{}, views: map[viewKey]*View{}}
	for object, own := range options.ByObject {
		gvk, err := apiutil.GVKForObject(object, options.Scheme)
		if err != nil {
			return nil, fmt.Errorf("cache.Options.ByObject: %w", err)
		}
		c.byObject[gvk] = own
		noteSyncPeriod(own)
		for _, config := range own.Namespaces {
			noteSyncPeriod(config)
		}
	}
	noteSyncPeriod(options)
	for _, config := range options.DefaultNamespaces {
		noteSyncPeriod(config)
	}
	if _, isOpen := options.DefaultNamespaces[cache.AllNamespaces]; !isOpen && len(options.DefaultNamespaces) > 0 {
		setup.Warn("the cache is limited to some namespaces (%s), and so is this component for good. To choose them later, build without that and set spec.permissions.namespaces", setup.Place())
	}
	return c, nil
}

func (c *Cache) view(gvk schema.GroupVersionKind, goType reflect.Type) *View {
	key := viewKey{gvk, goType}
	if c.views[key] == nil {
		c.views[key] = newView(gvk, goType, c.options, c.byObject[gvk])
	}
	return c.views[key]
}

func (c *Cache) viewOf(object runtime.Object) (*View, error) {
	gvk, err := apiutil.GVKForObject(object, c.options.Scheme)
	if err != nil {
		return nil, err
	}
	return c.view(gvk, reflect.TypeOf(object).Elem()), nil
}

func (c *Cache) viewOfItems(list client.ObjectList) (*View, error) {
	gvk, err := apiutil.GVKForObject(list, c.options.Scheme)
	if err != nil {
		return nil, err
	}
	gvk.Kind = strings.TrimSuffix(gvk.Kind, "List")
	var item runtime.Object
	switch list.(type) {
	case runtime.Unstructured:
		item = &unstructured.Unstructured{}
	case *metav1.PartialObjectMetadataList:
		item = &metav1.PartialObjectMetadata{}
	default:
		if item, err = c.options.Scheme.New(gvk); err != nil {
			return nil, err
		}
	}
	return c.view(gvk, reflect.TypeOf(item).Elem()), nil
}

func (c *Cache) Start(ctx context.Context) error {
	<-ctx.Done()
	return nil
}

func (c *Cache) WaitForCacheSync(context.Context) bool { return true }
