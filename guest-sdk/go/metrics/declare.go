// Package metrics serves what is in controller-runtime's registry through the host.
package metrics

import (
	"math"
	"slices"
	"strings"
	_ "unsafe"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"
	upstream "sigs.k8s.io/controller-runtime/pkg/metrics"

	"pintle.dev/sdk/logs"
	"pintle.dev/sdk/setup"
)

// Metric is an entry of the manifest.
type Metric struct {
	Name    string    `json:"name"`
	Type    string    `json:"type"`
	Help    string    `json:"help,omitempty"`
	Labels  []string  `json:"labels,omitempty"`
	Buckets []float64 `json:"buckets,omitempty"`
}

type registration struct {
	registry  *prometheus.Registry
	collector prometheus.Collector
	stack     setup.Stack
}

// These are about a process, its queues and its connections, for which the host has metrics of its own.
var replaced = []string{"controller_runtime_", "workqueue_", "rest_client_", "leader_election_", "certwatcher_", "go_build_info"}

var ofProcess = []string{"prometheus.goCollector", "prometheus.processCollector"}

const longestHelp = 1000

var (
	registrations []registration
	examples      map[*prometheus.Desc]func() prometheus.Metric
	declared      map[*prometheus.Desc]*Metric
)

//go:linkname nameOf pintle.nameOfMetric
func nameOf(*prometheus.Desc) (name, help string)

//go:linkname made pintle.madeMetric
func made(desc *prometheus.Desc, example func() prometheus.Metric) {
	if setup.IsOver {
		return
	}
	if examples == nil {
		examples = map[*prometheus.Desc]func() prometheus.Metric{}
	}
	examples[desc] = example
}

//go:linkname register pintle.registerCollector
func register(registry *prometheus.Registry, collector prometheus.Collector) {
	if !setup.IsOver {
		registrations = append(registrations, registration{registry, collector, setup.Callers()})
	} else if upstream.Registry == registry {
		logs.Warn("a metric that is registered after set-up is not served", "place", setup.Place())
	}
}

// Declare ends set-up for the metrics.
func Declare() []*Metric {
	declared = map[*prometheus.Desc]*Metric{}
	var all []*Metric
	for _, own := range registrations {
		name := setup.NameOf(own.collector)
		if upstream.Registry != own.registry || own.stack.Place() == "" || slices.Contains(ofProcess, name) {
			continue
		}
		before, descs := len(declared), gather(own.collector.Describe)
		if descs == nil {
			setup.Refuse(name, own.stack.Place(), "this collector does not say which metrics it has, and its Collect would never be called")
		}
		for _, desc := range descs {
			metric := describe(desc, own.stack)
			if metric == nil {
				continue
			}
			// Constant labels can make several collectors of one metric.
			if !slices.ContainsFunc(all, func(known *Metric) bool { return known.Name == metric.Name }) {
				all = append(all, metric)
			}
			declared[desc] = metric
		}
		if len(declared) == before {
			continue
		}
		if strings.HasPrefix(name, "prometheus.") {
			keepInitialValues(gather(own.collector.Collect))
		} else {
			setup.Warn("%s (%s): its metrics are served, but its Collect is never called", name, own.stack.Place())
		}
	}
	registrations, examples = nil, nil
	return all
}

// describe returns nil for a metric that is not served.
func describe(desc *prometheus.Desc, stack setup.Stack) *Metric {
	name, help := nameOf(desc)
	if slices.ContainsFunc(replaced, func(prefix string) bool { return strings.HasPrefix(name, prefix) }) || setup.IsLeftOut(name) {
		return nil
	}
	metric := &Metric{Name: strings.ReplaceAll(name, ":", "_"), Help: help[:min(len(help), longestHelp)]}
	var state dto.Metric
	if example := examples[desc]; example != nil {
		series := example()
		metric.Type = strings.TrimPrefix(setup.NameOf(series), "prometheus.")
		if !slices.Contains([]string{"counter", "gauge", "histogram"}, metric.Type) || series.Write(&state) != nil {
			metric.Type = ""
		}
	}
	for _, bucket := range state.GetHistogram().GetBucket() {
		if !math.IsInf(bucket.GetUpperBound(), 0) {
			metric.Buckets = append(metric.Buckets, bucket.GetUpperBound())
		}
	}
	if metric.Type == "" || metric.Type == "histogram" && metric.Buckets == nil {
		setup.Refuse(name, stack.Place(), "the host serves counters, gauges and histograms with buckets, and no summary or metric that is computed at each scrape")
		return nil
	}
	for _, label := range state.Label {
		metric.Labels = append(metric.Labels, servedLabel(label.GetName()))
	}
	return metric
}

// The host sets `plugin`. This is what Prometheus makes of such a clash.
func servedLabel(name string) string {
	if name == "plugin" {
		return "exported_plugin"
	}
	return name
}

func gather[T any](produce func(chan<- T)) (all []T) {
	items := make(chan T)
	go func() {
		defer close(items)
		produce(items)
	}()
	for item := range items {
		all = append(all, item)
	}
	return all
}
