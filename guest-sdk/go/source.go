package sdk

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	upstream "sigs.k8s.io/controller-runtime/pkg/source"

	"pintle.dev/sdk/host"
	"pintle.dev/sdk/kube"
	"pintle.dev/sdk/setup"
)

// A source is one call of Controller.Watch.
type source struct {
	upstream any
	place    string
	handlers []kube.Handler
	// The host wakes the keys for it, with no call to `map`.
	isDeclared bool
}

func (c *controller) startSources() error {
	var working []*source
	for _, s := range c.sources {
		name := c.name + "/" + setup.NameOf(s.upstream)
		// Upstream's own name for the type.
		name = strings.Replace(name, "/source.channel", "/source.Channel", 1)
		if setup.IsLeftOut(name) {
			continue
		}
		if !strings.HasSuffix(name, "/source.Channel") {
			if err := s.start(c.queue); err != nil {
				return fmt.Errorf("%v (%s): %w", s.upstream, s.place, err)
			}
		}
		if len(s.handlers) == 0 {
			setup.Refuse(name, s.place, "only a change to an object in the cluster can wake a plugin's controller")
		} else {
			working = append(working, s)
		}
	}
	c.sources = working
	if i := slices.IndexFunc(working, (*source).enqueuesObject); i >= 0 {
		c.primary = working[i]
	} else if len(working) > 0 {
		c.primary = working[0]
	}
	return nil
}

func (s *source) start(queue *queue) (err error) {
	s.handlers, err = kube.RecordHandlers(baseContext(), func(ctx context.Context) error {
		if err := s.upstream.(upstream.Source).Start(ctx, queue); err != nil {
			return err
		}
		if syncing, ok := s.upstream.(upstream.SyncingSource); ok {
			return syncing.WaitForSync(ctx)
		}
		return nil
	})
	return err
}

func (s *source) view() *kube.View { return s.handlers[0].View }

// parts are those of a source.Kind. Of any other source nothing is known.
func (s *source) parts() (handler any, predicates []any) {
	if setup.NameOf(s.upstream) != "internal.Kind" {
		return nil, nil
	}
	kind := reflect.ValueOf(s.upstream).Elem()
	for list, i := kind.FieldByName("Predicates"), 0; i < list.Len(); i++ {
		predicates = append(predicates, list.Index(i).Interface())
	}
	return kind.FieldByName("Handler").Interface(), predicates
}

func (s *source) enqueuesObject() bool {
	handler, _ := s.parts()
	return setup.NameOf(handler) == "handler.TypedEnqueueRequestForObject"
}

type filter struct {
	Type   string `json:"type"`
	Strict bool   `json:"strict,omitempty"`
}

// filters are the host's that do the same as its predicates. Those spare a call for each event.
func (s *source) filters() (filters []filter, ok bool) {
	_, predicates := s.parts()
	for _, own := range predicates {
		switch own.(type) {
		case predicate.GenerationChangedPredicate, *predicate.GenerationChangedPredicate:
			filters = []filter{{Type: "generationChanged"}}
		case predicate.ResourceVersionChangedPredicate, *predicate.ResourceVersionChangedPredicate:
		default:
			return nil, false
		}
		// Both embed functions for the other events.
		if !reflect.Indirect(reflect.ValueOf(own)).IsZero() {
			return nil, false
		}
	}
	return filters, s.view().IsAsWatched()
}

// ownerTrigger is the host's that does the same as its handler, if that is the one of Owns.
func (s *source) ownerTrigger(owner *kube.View) (map[string]any, bool) {
	handler, _ := s.parts()
	value := reflect.Indirect(reflect.ValueOf(handler))
	if setup.NameOf(handler) != "handler.enqueueRequestForOwner" {
		return nil, false
	}
	kind, isController := value.FieldByName("groupKind"), value.FieldByName("isController")
	if !kind.IsValid() || !isController.IsValid() || kind.FieldByName("Group").String() != owner.GVK.Group || kind.FieldByName("Kind").String() != owner.GVK.Kind {
		return nil, false
	}
	return map[string]any{"type": "owner", "onlyController": isController.Bool()}, true
}

func (s *source) deliver(queue *queue, kind host.Kind, change host.Change) ([]reconcile.Request, error) {
	return queue.collect(func() error {
		for _, handler := range s.handlers {
			if kube.KindOf(handler.View.GVK) == kind {
				if err := handler.Deliver(change); err != nil {
					return err
				}
			}
		}
		return nil
	})
}
