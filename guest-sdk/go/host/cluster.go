package host

import (
	"encoding/json"
	"unsafe"
)

type Kind struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
}

type Key struct{ Namespace, Name string }

type PatchType uint32

const (
	MergePatch PatchType = iota
	JSONPatch
	ApplyPatch
)

// Options has those of every cluster call. The host refuses one that does not belong to the call.
type Options struct {
	Live               bool    `json:"live,omitempty"`
	MetadataOnly       bool    `json:"metadataOnly,omitempty"`
	Subresource        string  `json:"subresource,omitempty"`
	Name               string  `json:"name,omitempty"`
	LabelSelector      string  `json:"labelSelector,omitempty"`
	FieldSelector      string  `json:"fieldSelector,omitempty"`
	Index              *Index  `json:"index,omitempty"`
	Limit              int64   `json:"limit,omitempty"`
	Continue           string  `json:"continue,omitempty"`
	FieldManager       string  `json:"fieldManager,omitempty"`
	FieldValidation    string  `json:"fieldValidation,omitempty"`
	DryRun             bool    `json:"dryRun,omitempty"`
	Strategic          bool    `json:"strategic,omitempty"`
	Force              bool    `json:"force,omitempty"`
	UID                *string `json:"uid,omitempty"`
	ResourceVersion    *string `json:"resourceVersion,omitempty"`
	PropagationPolicy  string  `json:"propagationPolicy,omitempty"`
	GracePeriodSeconds *int64  `json:"gracePeriodSeconds,omitempty"`
	Resource           string  `json:"resource,omitempty"`
	Server             bool    `json:"server,omitempty"`
}

type Index struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// LongestPage is the most that one list call returns.
const LongestPage = 500

func (o Options) text() string {
	if o == (Options{}) {
		return ""
	}
	return encode(o)
}

// encode is for the SDK's own types, which always encode.
func encode(value any) string {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return asText(data)
}

func object() ([]byte, error) {
	defer end()
	if err := failure(); err != nil {
		return nil, err
	}
	return copyBytes(reply[1], reply[2]), nil
}

func nothing() error {
	defer end()
	return failure()
}

func Get(kind Kind, key Key, options Options) ([]byte, error) {
	get(valid(kind.APIVersion), valid(kind.Kind), valid(key.Namespace), valid(key.Name), options.text(), begin())
	return object()
}

// List returns one page, and the token for the next if there is one.
func List(kind Kind, namespace string, options Options) (items [][]byte, token string, err error) {
	list(valid(kind.APIVersion), valid(kind.Kind), valid(namespace), options.text(), begin())
	defer end()
	if err := failure(); err != nil {
		return nil, "", err
	}
	if uint8(reply[3]) != 0 {
		token = copyText(reply[4], reply[5])
	}
	return copyEach(reply[1], reply[2]), token, nil
}

func Create(kind Kind, namespace string, body []byte, options Options) ([]byte, error) {
	create(kind.APIVersion, kind.Kind, valid(namespace), valid(asText(body)), options.text(), begin())
	return object()
}

func Update(kind Kind, key Key, body []byte, options Options) ([]byte, error) {
	update(kind.APIVersion, kind.Kind, valid(key.Namespace), valid(key.Name), valid(asText(body)), options.text(), begin())
	return object()
}

func Patch(kind Kind, key Key, patchType PatchType, body []byte, options Options) ([]byte, error) {
	patch(kind.APIVersion, kind.Kind, valid(key.Namespace), valid(key.Name), patchType, valid(asText(body)), options.text(), begin())
	return object()
}

func Delete(kind Kind, key Key, options Options) error {
	remove(kind.APIVersion, kind.Kind, valid(key.Namespace), valid(key.Name), options.text(), begin())
	return nothing()
}

func DeleteCollection(kind Kind, namespace string, options Options) error {
	deleteCollection(kind.APIVersion, kind.Kind, valid(namespace), options.text(), begin())
	return nothing()
}

func Discover(pattern Kind, options Options) ([]byte, error) {
	discover(valid(pattern.APIVersion), valid(pattern.Kind), options.text(), begin())
	return object()
}

//go:wasmimport pintle:controller/cluster@1.1.0 get
func get(apiVersion, kind, namespace, name, options string, reply unsafe.Pointer)

//go:wasmimport pintle:controller/cluster@1.1.0 list
func list(apiVersion, kind, namespace, options string, reply unsafe.Pointer)

//go:wasmimport pintle:controller/cluster@1.1.0 create
func create(apiVersion, kind, namespace, object, options string, reply unsafe.Pointer)

//go:wasmimport pintle:controller/cluster@1.1.0 update
func update(apiVersion, kind, namespace, name, object, options string, reply unsafe.Pointer)

//go:wasmimport pintle:controller/cluster@1.1.0 patch
func patch(apiVersion, kind, namespace, name string, patchType PatchType, patch, options string, reply unsafe.Pointer)

//go:wasmimport pintle:controller/cluster@1.1.0 delete
func remove(apiVersion, kind, namespace, name, options string, reply unsafe.Pointer)

//go:wasmimport pintle:controller/cluster@1.1.0 delete-collection
func deleteCollection(apiVersion, kind, namespace, options string, reply unsafe.Pointer)

//go:wasmimport pintle:controller/cluster@1.1.0 discover
func discover(apiVersion, kind, options string, reply unsafe.Pointer)
