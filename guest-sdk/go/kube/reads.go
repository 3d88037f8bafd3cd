package kube

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pintle.dev/sdk/host"
	"pintle.dev/sdk/setup"
)

// The latest read of the cache that failed for now.
var outage error

func (c *Cache) Get(_ context.Context, key client.ObjectKey, out client.Object, _ ...client.GetOption) error {
	view, err := c.viewOf(out)
	if err != nil {
		return err
	}
	if _, ok := view.configFor(key.Namespace); !ok && IsNamespaced(view.GVK) {
		return fmt.Errorf("cannot get %s: its namespace is not among the cache's", key)
	}
	data, err := view.get(key)
	if err != nil {
		return err
	}
	object, err := view.Decode(data)
	switch {
	case err != nil:
		return err
	case object == nil:
		return apierrors.NewNotFound(schema.GroupResource{Group: view.GVK.Group, Resource: view.GVK.Kind}, key.Name)
	}
	reflect.ValueOf(out).Elem().Set(reflect.ValueOf(object).Elem())
	return nil
}

// get returns nil for an object that is absent.
func (v *View) get(key client.ObjectKey) (data []byte, err error) {
	switch watch := v.Watch(""); {
	case !setup.IsOver:
		noteRead(v.GVK)
	case v.selectsBeyondMetadata():
		// Only the server can tell whether it is selected.
		selector := watch.FieldSelector + "," + fields.OneTermEqualSelector("metadata.name", key.Name).String()
		var items [][]byte
		for options := (host.Options{MetadataOnly: true, FieldSelector: selector}); err == nil && len(items) == 0; {
			if items, options.Continue, err = host.List(watch.Kind, key.Namespace, options); options.Continue == "" {
				break
			}
		}
		if len(items) > 0 {
			return items[0], nil
		}
	default:
		if data, err = host.Get(watch.Kind, host.Key(key), host.Options{MetadataOnly: watch.MetadataOnly}); err == nil {
			return data, nil
		}
	}
	isImpossible := host.Is(err, host.Invalid) && (!IsName(key.Name) || !IsNamespace(key.Namespace) && IsNamespaced(v.GVK))
	if err == nil || isImpossible || apierrors.IsNotFound(statusError(err)) {
		return nil, v.emptyError()
	}
	return nil, v.readError(err)
}

// IsName tells whether any object could have it.
func IsName(name string) bool {
	return name != "" && name != "." && name != ".." && len(name) <= 2048 && !strings.ContainsAny(name, "/%")
}

func IsNamespace(name string) bool { return len(validation.IsDNS1123Label(name)) == 0 }

// emptyError tells a kind with no such object from an optional one that the cluster lacks.
func (v *View) emptyError() error {
	if !setup.IsOver || probed[v.GVK.Group] {
		return noMatch(v.GVK)
	}
	return nil
}

func (v *View) readError(err error) error {
	if host.Is(err, host.Invalid) {
		if missing := noMatch(v.GVK); missing != nil {
			return missing
		}
	}
	failure := statusError(err)
	if code := failure.ErrStatus.Code; code >= http.StatusInternalServerError || code == http.StatusTooManyRequests {
		outage = failure
	}
	return failure
}

func (c *Cache) List(_ context.Context, out client.ObjectList, given ...client.ListOption) error {
	view, err := c.viewOfItems(out)
	if err != nil {
		return err
	}
	options := (&client.ListOptions{}).ApplyOptions(given)
	if options.Continue != "" {
		return errors.New("continue list option is not supported by the cache")
	}
	if _, ok := view.configFor(options.Namespace); !ok && IsNamespaced(view.GVK) {
		return fmt.Errorf("cannot list in %q: the namespace is not among the cache's", options.Namespace)
	}
	lookups, err := view.lookups(options.FieldSelector)
	if err != nil {
		return err
	}
	items, err := view.list(options, lookups)
	if err != nil {
		return err
	}
	// Since 0.21 upstream marks its lists so, and before that a loop over pages would never end.
	if setup.Input.Minor >= 21 {
		out.SetContinue("continue-not-supported")
	}
	return meta.SetList(out, items)
}

func (v *View) list(wanted *client.ListOptions, lookups []lookup) ([]runtime.Object, error) {
	items := []runtime.Object{}
	if !setup.IsOver {
		noteRead(v.GVK)
		return items, v.emptyError()
	}
	if wanted.LabelSelector != nil && selectsNothing(wanted.LabelSelector) || wanted.Namespace != "" && !IsNamespace(wanted.Namespace) {
		return items, nil
	}
	watch := v.Watch("")
	options := host.Options{MetadataOnly: watch.MetadataOnly, LabelSelector: both(watch.LabelSelector, wanted.LabelSelector)}
	if len(lookups) > 0 {
		options.Index, lookups = &host.Index{Name: lookups[0].index.name, Value: lookups[0].value}, lookups[1:]
	} else {
		options.FieldSelector = watch.FieldSelector
	}
	if len(lookups) == 0 && v.IsAsWatched() {
		options.Limit = min(max(wanted.Limit, 0), host.LongestPage)
	}
	unsent := labels.Everything()
	for {
		page, token, err := host.List(watch.Kind, wanted.Namespace, options)
		if host.Is(err, host.Invalid) && options.LabelSelector != watch.LabelSelector {
			// Upstream's cache takes any selector, however long, and even with values that no label could have.
			options.LabelSelector, options.Limit, unsent = watch.LabelSelector, 0, wanted.LabelSelector
			continue
		}
		if err != nil {
			return nil, v.readError(err)
		}
		for _, data := range page {
			object, err := v.Decode(data)
			if err != nil {
				return nil, err
			}
			// The host ignores the namespace for a cluster-scoped kind, and upstream finds nothing in it.
			if object == nil || wanted.Namespace != "" && object.GetNamespace() == "" || !unsent.Matches(labels.Set(object.GetLabels())) ||
				slices.ContainsFunc(lookups, func(l lookup) bool { return !slices.Contains(l.index.extract(object), l.value) }) {
				continue
			}
			if items = append(items, object); int64(len(items)) == wanted.Limit {
				return items, nil
			}
		}
		if options.Continue = token; token == "" && len(items) == 0 {
			return items, v.emptyError()
		} else if token == "" {
			return items, nil
		}
	}
}

func both(selector string, other labels.Selector) string {
	if other == nil {
		return selector
	}
	return strings.Trim(selector+","+other.String(), ",")
}
