// Package setup holds what `pintle build` tells the operator's set-up, and what that has to tell the build.
package setup

import (
	"encoding/json"
	"fmt"
	"path"
	"slices"
	_ "unsafe"

	"pintle.dev/sdk/host"
)

// IsOver is true in the snapshot, and so in every instance.
var IsOver bool

// Input comes from the repository and the build's options.
var Input struct {
	// Module is the path of the operator's Go module.
	Module string
	// Minor is that of controller-runtime's version.
	Minor int
	// Manifest has the members that do not depend on set-up.
	Manifest  map[string]json.RawMessage
	Resources []Resource
	Rules     []struct{ APIGroups, Resources []string }
	Webhooks  []Webhook
	CRDs      []CRD
	LeaveOut  []string
	// Absent lists the API groups that set-up is told the cluster lacks.
	Absent []string
	// Files are by their paths in the plugin, whose working directory is the root.
	Files map[string][]byte
}

type Resource struct {
	host.Kind
	Plural     string `json:"resource"`
	Namespaced bool   `json:"namespaced"`
}

// CRD is one with several versions.
type CRD struct {
	Name, Place, Group, Kind string
	Versions                 []string
	// ConversionPath is empty unless its file names a webhook.
	ConversionPath string
	SchemasDiffer  bool
}

type Webhook struct {
	Name, Path string
	Mutating   bool
	// Place is the file that configures it.
	Place string
	// Declared is its entry in the manifest.
	Declared json.RawMessage
}

// A Refusal is something that set-up registered, and that cannot work in a plugin.
type Refusal struct {
	Name  string `json:"name"`
	Place string `json:"place"`
	Why   string `json:"why"`
}

// Report goes back to the build.
var Report struct {
	Refusals []Refusal       `json:"refusals,omitempty"`
	Warnings []string        `json:"warnings,omitempty"`
	LeftOut  []string        `json:"leftOut,omitempty"`
	Manifest json.RawMessage `json:"manifest,omitempty"`
}

// IsLeftOut tells whether the author has chosen to do without it.
func IsLeftOut(name string) bool {
	isListed := slices.Contains(Input.LeaveOut, name)
	if isListed {
		addOnce(&Report.LeftOut, name)
	}
	return isListed
}

// Refuse fails the build, unless the name is left out.
func Refuse(name, place, why string) {
	if !IsLeftOut(name) {
		addOnce(&Report.Refusals, Refusal{name, place, why})
	}
}

func Warn(format string, args ...any) { addOnce(&Report.Warnings, fmt.Sprintf(format, args...)) }

// Variables are those that were read in set-up, for which a Plugin's settings come too late.
var Variables []string

//go:linkname getenv pintle.getenv
func getenv(name string) {
	if !IsOver {
		addOnce(&Variables, name)
	}
}

//go:linkname file pintle.file
func file(wanted string) (contents []byte, exists bool) {
	for name, contents := range Input.Files {
		if path.Join("/", name) == path.Join("/", wanted) {
			return contents, true
		}
	}
	return nil, false
}

func addOnce[T comparable](list *[]T, item T) {
	if !slices.Contains(*list, item) {
		*list = append(*list, item)
	}
}
