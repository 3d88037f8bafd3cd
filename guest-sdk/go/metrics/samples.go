package metrics

import (
	"encoding/json"
	"math"
	"slices"
	_ "unsafe"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"

	"pintle.dev/sdk/host"
	"pintle.dev/sdk/logs"
	"pintle.dev/sdk/setup"
)

const mostPending = 1000

type sample map[string]any

var (
	pending []sample
	// The series that set-up left, as samples. Each instance offers them once.
	initial []byte
)

func sampleOf(metric *Metric, labels []*dto.LabelPair, verb string, value any) sample {
	values := make([]string, len(labels))
	for i, label := range labels {
		values[i] = label.GetValue()
	}
	return sample{"name": metric.Name, "labels": values, verb: value}
}

func keepInitialValues(all []prometheus.Metric) {
	for _, series := range all {
		var state dto.Metric
		metric := declared[series.Desc()]
		if metric == nil || series.Write(&state) != nil {
			continue
		}
		if value := state.GetCounter().GetValue() + state.GetGauge().GetValue(); isFinite(value) {
			pending = append(pending, sampleOf(metric, state.Label, "initial", value))
		}
	}
}

// Freeze comes last in set-up.
func Freeze() (err error) {
	if len(pending) > 0 {
		initial, err = json.Marshal(pending)
	}
	pending = nil
	return err
}

//go:linkname change pintle.changeMetric
func change(desc *prometheus.Desc, labels []*dto.LabelPair, verb string, value float64) {
	metric := declared[desc]
	switch {
	case metric == nil || !setup.IsOver:
	case isFinite(value):
		add(sampleOf(metric, labels, verb, value))
	default:
		logs.Warn("a metric's value must be finite", "metric", metric.Name)
	}
}

//go:linkname remove pintle.removeSeries
func remove(desc *prometheus.Desc, labels prometheus.Labels) {
	metric := declared[desc]
	if metric == nil || !setup.IsOver {
		return
	}
	matching := map[string]string{}
	for name, value := range labels {
		if !slices.Contains(metric.Labels, servedLabel(name)) {
			return
		}
		matching[servedLabel(name)] = value
	}
	add(sample{"name": metric.Name, "removeMatching": matching})
}

func add(next sample) {
	if pending = append(pending, next); len(pending) >= mostPending {
		Flush()
	}
}

// Flush hands the changes so far to the host.
func Flush() {
	var err error
	if offered := initial; offered != nil {
		initial = nil
		err = host.Record(offered)
	}
	if samples := pending; samples != nil {
		pending = nil
		var data []byte
		if data, err = json.Marshal(samples); err == nil {
			err = host.Record(data)
		}
	}
	// An index may not record, and has no way to tell.
	if err != nil && !host.Is(err, host.Forbidden) {
		logs.Warn("a metric was not recorded", "error", err)
	}
}

func isFinite(value float64) bool { return !math.IsNaN(value) && !math.IsInf(value, 0) }
