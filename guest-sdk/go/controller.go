package sdk

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"time"
	_ "unsafe"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"pintle.dev/sdk/kube"
	"pintle.dev/sdk/setup"
)

// A controller is one of upstream's, really started. Its one worker waits on a queue that the host feeds.
type controller struct {
	upstream    manager.Runnable
	name, place string
	isManaged   bool
	sources     []*source
	// The source for the kind that the host takes it to reconcile.
	primary     *source
	concurrency int64
	queue       *queue
	// Of the latest pass.
	result reconcile.Result
	err    error
}

var (
	controllers []*controller
	baseContext = context.Background
)

func controllerFor(upstream manager.Runnable) *controller {
	if i := slices.IndexFunc(controllers, func(c *controller) bool { return c.upstream == upstream }); i >= 0 {
		return controllers[i]
	}
	c := &controller{upstream: upstream, place: setup.Place(), queue: newQueue()}
	c.name = kube.UniqueName(c.field("Name").String(), func(name string) bool { return controllerNamed(name) != nil })
	controllers = append(controllers, c)
	return c
}

func controllerNamed(name string) *controller {
	if i := slices.IndexFunc(controllers, func(c *controller) bool { return c.name == name }); i >= 0 {
		return controllers[i]
	}
	return nil
}

// field is one of those that upstream exports, from a type that it does not.
func (c *controller) field(name string) reflect.Value {
	return reflect.ValueOf(c.upstream).Elem().FieldByName(name)
}

//go:linkname watch pintle.watch
func watch(upstream, added any) error {
	if setup.IsOver {
		return fmt.Errorf("a Pintle plugin cannot start a watch after set-up: %v", added)
	}
	c := controllerFor(upstream.(manager.Runnable))
	c.sources = append(c.sources, &source{upstream: added, place: setup.Place()})
	return nil
}

// start returns false for one that is left out, or that cannot work.
func (c *controller) start() (bool, error) {
	reconciler, takesKeys := c.field("Do").Interface().(reconcile.Reconciler)
	switch {
	case setup.IsLeftOut(c.name):
		return false, nil
	case !c.isManaged:
		setup.Refuse(c.name, c.place, "this controller was not added to the manager")
		return false, nil
	case !takesKeys:
		setup.Refuse(c.name, c.place, "its requests are not reconcile.Request, and the host's queues hold namespaces and names")
		return false, nil
	}
	if err := c.startSources(); err != nil {
		return false, err
	}
	if c.primary == nil {
		setup.Refuse(c.name, c.place, "this controller watches no kind")
		return false, nil
	}
	c.warnOfOwnQueue()
	c.concurrency = c.field("MaxConcurrentReconciles").Int()
	c.field("MaxConcurrentReconciles").SetInt(1)
	c.field("NewQueue").Set(reflect.ValueOf(func(string, workqueue.TypedRateLimiter[reconcile.Request]) workqueue.TypedRateLimitingInterface[reconcile.Request] {
		return c.queue
	}))
	// The host acts on the result, so upstream is told of none.
	c.field("Do").Set(reflect.ValueOf(reconcile.Func(func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
		defer abortOnPanic()
		c.result, c.err = reconciler.Reconcile(ctx, request)
		return reconcile.Result{}, nil
	})))
	stopped := make(chan error)
	go func() { stopped <- c.upstream.Start(baseContext()) }()
	select {
	case <-c.queue.idle:
		return true, nil
	case err := <-stopped:
		return false, errors.Join(errors.New("it stopped"), err)
	}
}

func (c *controller) warnOfOwnQueue() {
	if made := runtime.FuncForPC(c.field("NewQueue").Pointer()); made != nil {
		if file, _ := made.FileLine(made.Entry()); !strings.HasPrefix(file, "sigs.k8s.io/controller-runtime") {
			setup.Warn("controller %s (%s): the host's queue takes the place of its NewQueue", c.name, c.place)
		}
	}
	// Upstream has put its default in, which only its delays tell from another.
	limiter := c.field("RateLimiter").Interface().(workqueue.TypedRateLimiter[reconcile.Request])
	defer limiter.Forget(reconcile.Request{})
	for failures := range 16 {
		if limiter.When(reconcile.Request{}) != 5*time.Millisecond<<failures {
			setup.Warn("controller %s (%s): the host's backoff, from 5ms to 5m, takes the place of its RateLimiter", c.name, c.place)
			return
		}
	}
}

type outcome struct {
	Error          string `json:"error,omitempty"`
	Terminal       bool   `json:"terminal,omitempty"`
	RequeueAfterMs int64  `json:"requeueAfterMs,omitempty"`
	Requeue        bool   `json:"requeue,omitempty"`
}

func (c *controller) pass(request reconcile.Request) outcome {
	c.queue.requests <- request
	<-c.queue.idle
	switch {
	case c.err != nil && c.err.Error() == "":
		return outcome{Error: fmt.Sprintf("an empty %T", c.err)}
	case c.err != nil:
		return outcome{Error: c.err.Error(), Terminal: errors.Is(c.err, reconcile.TerminalError(nil))}
	case c.result.RequeueAfter > 0:
		return outcome{RequeueAfterMs: int64((c.result.RequeueAfter-1)/time.Millisecond) + 1}
	}
	return outcome{Requeue: c.result.Requeue}
}
