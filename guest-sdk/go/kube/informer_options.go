//go:build !pintle_before_0_21

package kube

import toolscache "k8s.io/client-go/tools/cache"

func (i informer) AddEventHandlerWithOptions(events toolscache.ResourceEventHandler, _ toolscache.HandlerOptions) (toolscache.ResourceEventHandlerRegistration, error) {
	return i.AddEventHandler(events)
}
