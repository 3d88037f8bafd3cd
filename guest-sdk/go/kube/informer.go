package kube

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pintle.dev/sdk/host"
	"pintle.dev/sdk/setup"
)

// A Handler is what a source has added to an informer: its predicates, and what enqueues.
type Handler struct {
	View   *View
	events toolscache.ResourceEventHandler
}

type sourceStart struct {
	handlers []Handler
	err      error
	cancel   func()
}

// Set while a controller's source starts.
var recording *sourceStart

// RecordHandlers returns those that are added while `start` runs.
func RecordHandlers(ctx context.Context, start func(context.Context) error) ([]Handler, error) {
	// A source tries again for ever to get its informer, until this is cancelled.
	ctx, cancel := context.WithCancel(ctx)
	recording = &sourceStart{cancel: cancel}
	defer func() { recording = nil }()
	if err := start(ctx); recording.err == nil {
		return recording.handlers, err
	}
	return nil, recording.err
}

// Deliver does what an informer would on this change. Handlers are written for a cache that never fails, and drop its
// errors. So it returns those, and the host tries again.
func (h Handler) Deliver(change host.Change) error {
	before, err := h.View.Decode(change.Old)
	if err != nil {
		return err
	}
	after, err := h.View.Decode(change.New)
	if err != nil {
		return err
	}
	outage = nil
	if before != nil && after != nil && before.GetUID() == after.GetUID() {
		h.events.OnUpdate(before, after)
		return outage
	}
	if before != nil {
		h.events.OnDelete(before)
	}
	if after != nil {
		h.events.OnAdd(after, change.IsRevisit)
	}
	return outage
}

func (c *Cache) GetInformer(_ context.Context, object client.Object, _ ...cache.InformerGetOption) (cache.Informer, error) {
	view, err := c.viewOf(object)
	switch {
	case err != nil && recording != nil:
		recording.err = err
		recording.cancel()
		fallthrough
	case err != nil:
		return nil, err
	case setup.IsOver:
		return nil, fmt.Errorf("a Pintle plugin cannot start a watch (on %s) after set-up", view.GVK.Kind)
	case recording == nil:
		share(view)
	}
	return informer{view: view}, nil
}

func (c *Cache) GetInformerForKind(ctx context.Context, gvk schema.GroupVersionKind, _ ...cache.InformerGetOption) (cache.Informer, error) {
	made, err := c.options.Scheme.New(gvk)
	if err != nil {
		return nil, err
	}
	object, ok := made.(client.Object)
	if !ok {
		return nil, fmt.Errorf("%s has no metadata, and cannot be watched", gvk.Kind)
	}
	return c.GetInformer(ctx, object)
}

func (c *Cache) RemoveInformer(context.Context, client.Object) error {
	return errors.New("a Pintle plugin cannot stop a watch")
}

type informer struct {
	cache.Informer
	view *View
}

type registration struct {
	toolscache.ResourceEventHandlerRegistration
}

func (registration) HasSynced() bool { return true }

func (i informer) AddEventHandler(events toolscache.ResourceEventHandler) (toolscache.ResourceEventHandlerRegistration, error) {
	switch {
	case setup.IsOver:
		return nil, fmt.Errorf("a Pintle plugin cannot add a handler to the watch on %s after set-up", i.view.GVK.Kind)
	case recording == nil:
		setup.Refuse(i.view.GVK.Kind+"/AddEventHandler", setup.Place(), "an event can only wake a controller, since a plugin keeps nothing between calls")
	default:
		recording.handlers = append(recording.handlers, Handler{i.view, events})
	}
	return registration{}, nil
}

func (i informer) AddEventHandlerWithResyncPeriod(events toolscache.ResourceEventHandler, _ time.Duration) (toolscache.ResourceEventHandlerRegistration, error) {
	return i.AddEventHandler(events)
}

func (informer) RemoveEventHandler(toolscache.ResourceEventHandlerRegistration) error {
	return errors.New("a Pintle plugin cannot remove a handler from a watch")
}

func (informer) AddIndexers(toolscache.Indexers) error {
	return errors.New("a Pintle plugin cannot call AddIndexers: use IndexField")
}

func (informer) HasSynced() bool { return true }

func (informer) IsStopped() bool { return false }
