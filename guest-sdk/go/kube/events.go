package kube

import (
	"fmt"
	_ "unsafe"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/reference"

	"pintle.dev/sdk/host"
	"pintle.dev/sdk/logs"
	"pintle.dev/sdk/setup"
)

// emit serves both of the manager's recorders, which have no way to return an error.
//
//go:linkname emit pintle.emit
func emit(scheme *runtime.Scheme, component string, regarding, related runtime.Object, annotations map[string]string, eventType, reason, action, message string) {
	if !setup.IsOver {
		setup.Warn("set-up records the Event %s (%s), which no cluster will see", reason, setup.Place())
		return
	}
	record := func() error {
		if eventType != corev1.EventTypeNormal && eventType != corev1.EventTypeWarning {
			return fmt.Errorf("its type is %q", eventType)
		}
		subject, err := reference.GetReference(scheme, regarding)
		if err != nil {
			return err
		}
		options := host.EventOptions{UID: string(subject.UID), Annotations: annotations, Action: action, Component: component}
		// Upstream too goes on without one that it cannot refer to.
		if other, err := reference.GetReference(scheme, related); err == nil {
			options.Related = other
		}
		kind, key := host.Kind{APIVersion: subject.APIVersion, Kind: subject.Kind}, host.Key{Namespace: subject.Namespace, Name: subject.Name}
		return host.Emit(kind, key, eventType == corev1.EventTypeWarning, reason, message, options)
	}
	if err := record(); err != nil {
		logs.Warn("an Event was not recorded", "reason", reason, "error", err)
	}
}
