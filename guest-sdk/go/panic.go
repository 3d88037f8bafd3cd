package sdk

import (
	"errors"
	"fmt"
	"path"
	"strings"

	"pintle.dev/sdk/host"
	"pintle.dev/sdk/metrics"
	"pintle.dev/sdk/setup"
)

// abortOnPanic is deferred. The instance is not used again, since the panic may have left a mutex locked.
func abortOnPanic() {
	if cause := recover(); cause != nil {
		message := describePanic(cause)
		metrics.Flush()
		host.Abort(message)
	}
}

// failOnPanic is deferred for one item of a batch, so that the others still get their answers.
func failOnPanic(err *error) {
	if cause := recover(); cause != nil {
		*err = errors.New(describePanic(cause))
	}
}

// describePanic has a line for each frame, since the host keeps only the first 2,000 characters.
func describePanic(cause any) string {
	text := fmt.Sprint(cause)
	lines := []string{"panicked: " + text[:min(len(text), 500)]}
	for _, frame := range setup.Callers().Frames() {
		if !strings.HasPrefix(frame.Function, "runtime.") {
			lines = append(lines, fmt.Sprintf("  %s (%s)", path.Base(frame.Function), setup.Line(frame.File, frame.Line)))
		}
	}
	return strings.Join(lines, "\n")
}
