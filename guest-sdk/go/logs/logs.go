// Package logs sends logr's lines to the host.
package logs

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"

	"github.com/go-logr/logr"

	"pintle.dev/sdk/host"
	"pintle.dev/sdk/setup"
)

// Verbosity is the highest V that is logged. From 1 on, a line is at the host's debug level.
var Verbosity = 1

func New() logr.Logger { return logr.New(&sink{}) }

// Warn is for the SDK's own lines, since logr has no such level.
func Warn(message string, pairs ...any) { (&sink{}).write(host.Warn, message, pairs) }

type sink struct {
	name  string
	pairs []any
}

func (*sink) Init(logr.RuntimeInfo) {}

func (*sink) Enabled(level int) bool { return level <= Verbosity }

func (s *sink) Info(level int, message string, pairs ...any) {
	if level == 0 {
		s.write(host.Info, message, pairs)
	} else {
		s.write(host.Debug, message, pairs)
	}
}

func (s *sink) Error(err error, message string, pairs ...any) {
	if err != nil {
		pairs = append([]any{"error", err}, pairs...)
	}
	s.write(host.Failure, message, pairs)
}

func (s *sink) WithValues(pairs ...any) logr.LogSink {
	return &sink{s.name, slices.Concat(s.pairs, pairs)}
}

func (s *sink) WithName(name string) logr.LogSink {
	if s.name != "" {
		name = s.name + "." + name
	}
	return &sink{name, s.pairs}
}

func (s *sink) write(level host.Level, message string, pairs []any) {
	fields := map[string]json.RawMessage{}
	if s.name != "" {
		fields["logger"] = encode(s.name)
	}
	for _, pairs := range [][]any{s.pairs, pairs} {
		for ; len(pairs) > 1; pairs = pairs[2:] {
			fields[fmt.Sprint(pairs[0])] = encode(pairs[1])
		}
		if len(pairs) == 1 {
			fields[fmt.Sprint(pairs[0])] = encode(nil)
		}
	}
	if setup.IsOver {
		host.Log(level, message, encode(fields))
	} else {
		fmt.Fprintf(os.Stderr, "%s %s\n", message, encode(fields))
	}
}

func encode(value any) (data json.RawMessage) {
	defer func() {
		// A method of a nil pointer, as a rule.
		if cause := recover(); cause != nil {
			data = encode(fmt.Sprint("<panic: ", cause, ">"))
		}
	}()
	switch typed := value.(type) {
	case logr.Marshaler:
		value = typed.MarshalLog()
	case error:
		value = typed.Error()
	case fmt.Stringer:
		value = typed.String()
	}
	data, err := json.Marshal(value)
	if err != nil {
		return encode(fmt.Sprintf("%+v", value))
	}
	return data
}
