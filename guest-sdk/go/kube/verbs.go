package kube

import (
	"bytes"
	"cmp"
	"encoding/json"
	"net/http"
	"strconv"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/yaml"

	"pintle.dev/sdk/host"
)

func (r *request) perform() ([]byte, error) {
	kind := r.resource.Kind
	options := host.Options{Subresource: r.subresource}
	switch r.method {
	case http.MethodGet:
		options.Live, options.MetadataOnly = true, strings.Contains(r.header.Get("Accept"), "as=PartialObjectMetadata")
		if r.key.Name == "" {
			return r.list(options)
		}
		return host.Get(kind, r.key, options)
	case http.MethodDelete:
		return []byte(`{"apiVersion":"v1","kind":"Status","status":"Success"}`), r.delete()
	}
	options.FieldManager, options.FieldValidation = r.query.Get("fieldManager"), r.query.Get("fieldValidation")
	options.DryRun = r.query.Has("dryRun")
	switch r.method {
	case http.MethodPost:
		options.Name = r.key.Name
		return r.create(options)
	case http.MethodPut:
		return host.Update(kind, r.key, r.body, options)
	case http.MethodPatch:
		options.Force = r.query.Get("force") == "true"
		return r.patch(options)
	}
	return nil, unsupported("send %s to the API server", r.method)
}

func (r *request) create(options host.Options) ([]byte, error) {
	reply, err := host.Create(r.resource.Kind, r.key.Namespace, r.body, options)
	var object metav1.PartialObjectMetadata
	// The host refuses this one before the server can say what is wrong.
	if host.Is(err, host.Invalid) && r.subresource == "" && json.Unmarshal(r.body, &object) == nil && object.Name+object.GenerateName == "" {
		cause := field.Required(field.NewPath("metadata", "name"), "name or generateName is required")
		return nil, apierrors.NewInvalid(GVKOf(r.resource.Kind).GroupKind(), "", field.ErrorList{cause})
	}
	return reply, err
}

func (r *request) list(options host.Options) ([]byte, error) {
	if r.query.Get("resourceVersionMatch") == string(metav1.ResourceVersionMatchExact) {
		return nil, unsupported("list at an exact resourceVersion")
	}
	limit, err := strconv.ParseInt(cmp.Or(r.query.Get("limit"), "0"), 10, 64)
	if err != nil {
		return nil, err
	}
	options.LabelSelector, options.FieldSelector = r.query.Get("labelSelector"), r.query.Get("fieldSelector")
	options.Continue = r.query.Get("continue")
	var all [][]byte
	for {
		if limit > 0 {
			options.Limit = min(limit-int64(len(all)), host.LongestPage)
		}
		items, token, err := host.List(r.resource.Kind, r.key.Namespace, options)
		if err != nil {
			return nil, err
		}
		all, options.Continue = append(all, items...), token
		if token == "" || limit > 0 && int64(len(all)) >= limit {
			return r.listOf(all, token)
		}
	}
}

func (r *request) listOf(items [][]byte, token string) ([]byte, error) {
	head, err := json.Marshal(metav1.List{
		TypeMeta: metav1.TypeMeta{APIVersion: r.resource.APIVersion, Kind: r.resource.Kind.Kind + "List"},
		ListMeta: metav1.ListMeta{Continue: token},
	})
	// In a list of a built-in kind, the server leaves out what each item is.
	if isBuiltIn(GVKOf(r.resource.Kind).Group) {
		typed := `{"apiVersion":"` + r.resource.APIVersion + `","kind":"` + r.resource.Kind.Kind + `",`
		for i, item := range items {
			if bytes.HasPrefix(item, []byte(typed)) {
				items[i] = item[len(typed)-1:]
				items[i][0] = '{'
			}
		}
	}
	// The items are JSON already, and would be parsed for nothing.
	head = bytes.TrimSuffix(head, []byte("null}"))
	return append(append(append(head, '['), bytes.Join(items, []byte(","))...), "]}"...), err
}

func (r *request) patch(options host.Options) ([]byte, error) {
	switch patchType := types.PatchType(r.header.Get("Content-Type")); patchType {
	case types.JSONPatchType:
		return host.Patch(r.resource.Kind, r.key, host.JSONPatch, r.body, options)
	case types.MergePatchType, types.StrategicMergePatchType:
		options.Strategic = patchType == types.StrategicMergePatchType
		return host.Patch(r.resource.Kind, r.key, host.MergePatch, r.body, options)
	case types.ApplyPatchType:
		return r.apply(options)
	default:
		return nil, unsupported("send a patch of the type %q", patchType)
	}
}

func (r *request) apply(options host.Options) (reply []byte, err error) {
	if !bytes.HasPrefix(r.body, []byte(`{"`)) {
		if r.body, err = yaml.YAMLToJSON(r.body); err != nil {
			return nil, err
		}
	}
	reply, err = host.Patch(r.resource.Kind, r.key, host.ApplyPatch, r.body, options)
	if !host.Is(err, host.Forbidden) || r.subresource != "" {
		return reply, err
	}
	// The server asks for `create` only if the object is absent. The host asks unless a uid rules that out.
	var current metav1.PartialObjectMetadata
	if data, unread := host.Get(r.resource.Kind, r.key, host.Options{MetadataOnly: true}); unread != nil || json.Unmarshal(data, &current) != nil {
		return nil, err
	}
	options.UID = (*string)(&current.UID)
	return host.Patch(r.resource.Kind, r.key, host.ApplyPatch, r.body, options)
}

func (r *request) delete() error {
	var given metav1.DeleteOptions
	if len(r.body) > 0 {
		if err := json.Unmarshal(r.body, &given); err != nil {
			return err
		}
	}
	options := host.Options{GracePeriodSeconds: given.GracePeriodSeconds, DryRun: len(given.DryRun) > 0 || r.query.Has("dryRun")}
	switch {
	case r.subresource != "":
		return unsupported("delete the subresource %s", r.subresource)
	case given.PropagationPolicy != nil:
		options.PropagationPolicy = string(*given.PropagationPolicy)
	case given.OrphanDependents != nil && *given.OrphanDependents:
		options.PropagationPolicy = string(metav1.DeletePropagationOrphan)
	case given.OrphanDependents != nil:
		options.PropagationPolicy = string(metav1.DeletePropagationBackground)
	}
	if given.Preconditions != nil {
		options.UID, options.ResourceVersion = (*string)(given.Preconditions.UID), given.Preconditions.ResourceVersion
	}
	if r.key.Name != "" {
		return host.Delete(r.resource.Kind, r.key, options)
	}
	if r.query.Has("limit") || r.query.Has("continue") {
		return unsupported("delete one page of a collection")
	}
	options.LabelSelector, options.FieldSelector = r.query.Get("labelSelector"), r.query.Get("fieldSelector")
	return host.DeleteCollection(r.resource.Kind, r.key.Namespace, options)
}
