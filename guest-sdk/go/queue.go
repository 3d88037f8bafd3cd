package sdk

import (
	"time"

	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"pintle.dev/sdk/logs"
	"pintle.dev/sdk/setup"
)

// A queue hands the host's key to a controller's worker, and collects the keys that its handlers add.
type queue struct {
	requests chan reconcile.Request
	// The worker says so each time that it asks for a key.
	idle chan struct{}
	// Nil unless a handler is being given an event.
	added *[]reconcile.Request
}

func newQueue() *queue {
	return &queue{requests: make(chan reconcile.Request), idle: make(chan struct{}, 1)}
}

func (q *queue) collect(deliver func() error) (added []reconcile.Request, err error) {
	q.added = &added
	defer func() { q.added = nil }()
	err = deliver()
	return added, err
}

func (q *queue) Get() (reconcile.Request, bool) {
	if !setup.IsOver {
		growStack(0)
	}
	q.idle <- struct{}{}
	return <-q.requests, false
}

func (q *queue) Add(request reconcile.Request) {
	switch {
	case q.added != nil:
		*q.added = append(*q.added, request)
	case setup.IsOver:
		logs.Warn("a key was not queued, since only a handler can do that, while it is given an event", "key", request, "place", setup.Place())
	default:
		setup.Warn("set-up queues the key %q (%s), which is dropped. The host visits every object when the plugin starts", request, setup.Place())
	}
}

func (q *queue) AddAfter(request reconcile.Request, delay time.Duration) {
	if delay > time.Second && q.added != nil {
		logs.Warn("a handler cannot delay a key, so it is queued now", "key", request, "delay", delay)
	}
	q.Add(request)
}

func (q *queue) AddRateLimited(request reconcile.Request) { q.Add(request) }
func (*queue) Done(reconcile.Request)                     {}
func (*queue) Forget(reconcile.Request)                   {}
func (*queue) NumRequeues(reconcile.Request) int          { return 0 }
func (*queue) Len() int                                   { return 0 }
func (*queue) ShutDown()                                  {}
func (*queue) ShutDownWithDrain()                         {}
func (*queue) ShuttingDown() bool                         { return false }
