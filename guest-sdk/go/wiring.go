package sdk

import (
	"cmp"
	"encoding/json"
	"net/url"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"pintle.dev/sdk/host"
	"pintle.dev/sdk/kube"
)

type declaredController struct {
	Name string `json:"name"`
	Kind struct {
		host.Kind
		LabelSelector string `json:"labelSelector,omitempty"`
		// To upstream, an object outside the cache's selector is absent, and a pass cleans up after it.
		ReconcileUnselected bool     `json:"reconcileUnselected,omitempty"`
		Filters             []filter `json:"filters,omitempty"`
	} `json:"kind"`
	Watches     []declaredWatch `json:"watches,omitempty"`
	Concurrency int64           `json:"concurrency"`
}

type declaredWatch struct {
	kube.Watch
	Filters []filter `json:"filters,omitempty"`
}

// declare leaves to the host what it can do alone, and has it call `filter` or `map` for the rest.
func (c *controller) declare() declaredController {
	declared := declaredController{Name: c.name, Concurrency: max(c.concurrency, 1)}
	own := c.primary.view().Watch("")
	declared.Kind.Kind, declared.Kind.Filters = own.Kind, []filter{{Type: "computed", Strict: true}}
	if c.primary.enqueuesObject() {
		c.primary.isDeclared, declared.Kind.LabelSelector = true, own.LabelSelector
		declared.Kind.ReconcileUnselected = own.LabelSelector != ""
		if filters, ok := c.primary.filters(); ok && own.FieldSelector == "" {
			declared.Kind.Filters = filters
		}
	}
	// `map` is told the kind and not the watch, so a kind's sources are all declared or all mapped.
	isMapped := map[host.Kind]bool{}
	for _, s := range c.sources {
		_, hasFilters := s.filters()
		if _, isOwned := s.ownerTrigger(c.primary.view()); !s.isDeclared && !(hasFilters && isOwned) {
			for _, handler := range s.handlers {
				isMapped[kube.KindOf(handler.View.GVK)] = true
			}
		}
	}
	for _, s := range c.sources {
		if s.isDeclared {
			continue
		}
		for _, handler := range s.handlers {
			watch := declaredWatch{Watch: handler.View.Watch("map")}
			if !isMapped[watch.Kind] {
				s.isDeclared = true
				watch.Trigger, _ = s.ownerTrigger(c.primary.view())
				watch.Filters, _ = s.filters()
			}
			declared.Watches = withWatch(declared.Watches, watch)
		}
	}
	return declared
}

// withWatch keeps one `map` watch for a kind, wide enough for all its sources.
func withWatch(watches []declaredWatch, added declaredWatch) []declaredWatch {
	i := slices.IndexFunc(watches, func(known declaredWatch) bool { return known.Kind == added.Kind })
	if i < 0 || added.Trigger["type"] != "map" {
		return append(watches, added)
	}
	known := &watches[i]
	known.MetadataOnly = known.MetadataOnly && added.MetadataOnly
	if known.LabelSelector != added.LabelSelector || known.FieldSelector != added.FieldSelector {
		known.LabelSelector, known.FieldSelector = "", ""
	}
	return watches
}

func (c *controller) wakesOwnKey(change host.Change) (bool, error) {
	if !c.primary.isDeclared {
		return false, nil
	}
	requests, err := c.primary.deliver(c.queue, kube.KindOf(c.primary.view().GVK), change)
	return len(requests) > 0, err
}

func (c *controller) mapChange(kind host.Kind, change host.Change) (keys []host.Key, err error) {
	for _, s := range c.sources {
		if s.isDeclared {
			continue
		}
		requests, err := s.deliver(c.queue, kind, change)
		if err != nil {
			return nil, err
		}
		for _, request := range requests {
			keys = append(keys, c.keyOf(request, change))
		}
	}
	return keys, nil
}

// standIn starts the name of a key that stands for a request which no object of the reconciled kind could have.
const standIn = "~"

func (c *controller) keyOf(request reconcile.Request, cause host.Change) host.Key {
	isNamespaced := kube.IsNamespaced(c.primary.view().GVK)
	fitsScope := request.Namespace == ""
	if isNamespaced {
		fitsScope = kube.IsNamespace(request.Namespace)
	}
	name := request.Name
	if fitsScope && kube.IsName(name) && !strings.HasPrefix(name, standIn) {
		return host.Key(request.NamespacedName)
	}
	// A name may have no '%', and escaping leaves no '!'.
	key := host.Key{Name: standIn + strings.ReplaceAll(url.QueryEscape(request.Namespace)+":"+url.QueryEscape(name), "%", "!")}
	if isNamespaced && fitsScope {
		key.Namespace = request.Namespace
	} else if isNamespaced {
		// The plugin is sure to be granted the namespace of an object that it saw.
		key.Namespace = cmp.Or(namespaceIn(cause.New), namespaceIn(cause.Old), "default")
	}
	return key
}

func requestOf(key host.Key) reconcile.Request {
	if escaped, ok := strings.CutPrefix(key.Name, standIn); ok {
		namespace, name, hasBoth := strings.Cut(strings.ReplaceAll(escaped, "!", "%"), ":")
		namespace, err := url.QueryUnescape(namespace)
		if name, other := url.QueryUnescape(name); hasBoth && err == nil && other == nil {
			key = host.Key{Namespace: namespace, Name: name}
		}
	}
	return reconcile.Request{NamespacedName: types.NamespacedName(key)}
}

func namespaceIn(data []byte) string {
	var object struct{ Metadata struct{ Namespace string } }
	if json.Unmarshal(data, &object) != nil {
		return ""
	}
	return object.Metadata.Namespace
}
