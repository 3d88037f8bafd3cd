package kube

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/selection"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pintle.dev/sdk/host"
	"pintle.dev/sdk/setup"
)

// The host stores an index's values, and calls Index to compute them.
type index struct {
	// In the manifest, where it must be unique for the kind.
	name    string
	view    *View
	extract client.IndexerFunc
}

type indexKey struct {
	kind host.Kind
	name string
}

type lookup struct {
	index *index
	value string
}

var (
	indexes = map[indexKey]*index{}
	// The views that are cached whichever controllers run.
	shared []*View
)

func share(view *View) {
	if !slices.Contains(shared, view) {
		shared = append(shared, view)
	}
}

// SharedWatches are the manifest's watches outside its controllers.
func SharedWatches() (watches []Watch) {
	for _, view := range shared {
		watch := view.Watch("none")
		for _, own := range view.indexes {
			watch.ComputedIndexes = append(watch.ComputedIndexes, own.name)
		}
		slices.Sort(watch.ComputedIndexes)
		watches = append(watches, watch)
	}
	return watches
}

func (c *Cache) IndexField(_ context.Context, object client.Object, field string, extract client.IndexerFunc) error {
	view, err := c.viewOf(object)
	switch {
	case err != nil:
		return err
	case setup.IsOver:
		return fmt.Errorf("a Pintle plugin cannot add the index %q after set-up", field)
	case view.indexes[field] != nil:
		// Operators that share an index between controllers look for these words.
		return fmt.Errorf("indexer conflict: map[field:%s:{}]", field)
	}
	key := indexKey{KindOf(view.GVK), UniqueName(field, func(name string) bool { return indexes[indexKey{KindOf(view.GVK), name}] != nil })}
	indexes[key] = &index{key.name, view, extract}
	view.indexes[field] = indexes[key]
	share(view)
	return nil
}

// UniqueName makes a name fit for the manifest.
func UniqueName(wanted string, isTaken func(string) bool) string {
	base := strings.Map(func(r rune) rune {
		if r <= ' ' || r > '~' {
			return '-'
		}
		return r
	}, wanted)
	name := base
	for number := 2; name == "" || isTaken(name); number++ {
		name = fmt.Sprint(base, "-", number)
	}
	return name
}

// Index returns the object's values in each of the indexes.
func Index(kind host.Kind, names []string, data []byte) ([][]string, error) {
	values, decoded := make([][]string, len(names)), map[*View]client.Object{}
	for i, name := range names {
		own := indexes[indexKey{kind, name}]
		if own == nil {
			return nil, fmt.Errorf("%s has no index %q", kind.Kind, name)
		}
		if _, ok := decoded[own.view]; !ok {
			var err error
			if decoded[own.view], err = own.view.Decode(data); err != nil {
				return nil, err
			}
		}
		if object := decoded[own.view]; object != nil {
			values[i] = own.extract(object)
		}
	}
	return values, nil
}

func (v *View) lookups(selector fields.Selector) (lookups []lookup, err error) {
	if selector == nil {
		return nil, nil
	}
	inexact := errors.New("non-exact field matches are not supported by the cache")
	for _, requirement := range selector.Requirements() {
		if requirement.Operator != selection.Equals && requirement.Operator != selection.DoubleEquals {
			return nil, inexact
		}
		own := v.indexes[requirement.Field]
		if own == nil {
			return nil, fmt.Errorf("Index with name field:%s does not exist", requirement.Field)
		}
		lookups = append(lookups, lookup{own, requirement.Value})
	}
	if lookups == nil {
		return nil, inexact
	}
	return lookups, nil
}
