package kube

import (
	"encoding/json"
	"net/http"
	"net/url"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	builtin "k8s.io/client-go/kubernetes/scheme"

	"pintle.dev/sdk/host"
	"pintle.dev/sdk/setup"
)

// A request is one of Kubernetes' REST API, about objects.
type request struct {
	method      string
	resource    setup.Resource
	key         host.Key
	subresource string
	query       url.Values
	header      http.Header
	body        []byte
}

// Serve answers as the API server would. Every client goes through it, typed, dynamic or a clientset.
func Serve(original *http.Request, body []byte) (status int, reply []byte, err error) {
	reply, err = route(original, body)
	switch {
	case meta.IsNoMatchError(err):
		return 0, nil, err
	case err != nil:
		failure := statusError(err).ErrStatus
		failure.APIVersion, failure.Kind = "v1", "Status"
		reply, err = json.Marshal(failure)
		return int(failure.Code), reply, err
	case original.Method == http.MethodPost:
		return http.StatusCreated, reply, nil
	}
	return http.StatusOK, reply, nil
}

func route(original *http.Request, body []byte) ([]byte, error) {
	if original.Header.Get("Impersonate-User") != "" {
		return nil, unsupported("impersonate a user: set spec.permissions.serviceAccount")
	}
	if original.Header.Get("Authorization") != "" {
		return nil, unsupported("use credentials of its own on its cluster: set spec.permissions.serviceAccount")
	}
	var version schema.GroupVersion
	parts := strings.Split(strings.Trim(original.URL.Path, "/"), "/")
	switch {
	case parts[0] == "api" && len(parts) > 2:
		version, parts = schema.GroupVersion{Version: parts[1]}, parts[2:]
	case parts[0] == "apis" && len(parts) > 3:
		version, parts = schema.GroupVersion{Group: parts[1], Version: parts[2]}, parts[3:]
	default:
		return discover(parts)
	}
	r := &request{method: original.Method, query: original.URL.Query(), header: original.Header, body: body}
	// In namespaces/NAME/status, the namespace is the object.
	if parts[0] == "namespaces" && len(parts) > 2 && parts[2] != "status" && parts[2] != "finalize" {
		r.key.Namespace, parts = parts[1], parts[2:]
	}
	if len(parts) > 1 {
		r.key.Name, r.subresource = parts[1], strings.Join(parts[2:], "/")
	}
	if watch := r.query.Get("watch"); parts[0] == "watch" || watch == "true" || watch == "1" {
		if !setup.IsOver {
			// Its informer would call itself synced, and stay empty.
			setup.Refuse(parts[0]+"/watch", setup.Place(), "an informer or a watch of client-go's keeps its objects in memory: read through the manager's client")
		}
		return nil, unsupported("start a watch (on %s): only a controller can have one, from set-up", parts[0])
	}
	var err error
	if r.resource, err = resourceAt(version.WithResource(parts[0])); err != nil {
		return nil, err
	}
	if !setup.IsOver {
		return r.answerInSetUp()
	}
	if err := r.decodeProtobuf(); err != nil {
		return nil, err
	}
	// A client may remember the guess that set-up was given, and the host reads an optional kind as empty.
	if probed[version.Group] {
		if missing := noMatch(GVKOf(r.resource.Kind)); missing != nil {
			return nil, missing
		}
	}
	reply, err := r.perform()
	if host.Is(err, host.Invalid) && noMatch(GVKOf(r.resource.Kind)) != nil {
		return nil, unserved()
	}
	return reply, err
}

func resourceAt(path schema.GroupVersionResource) (setup.Resource, error) {
	if resource, ok := byPath[path]; ok {
		return resource, nil
	}
	resources, err := search{group: path.Group, version: path.Version, plural: path.Resource}.run()
	switch {
	case err != nil:
		return setup.Resource{}, err
	case len(resources) == 0:
		return setup.Resource{}, unserved()
	}
	return resources[0], nil
}

func unserved() error {
	failure := refusal(http.StatusNotFound, "the server could not find the requested resource")
	failure.ErrStatus.Details = &metav1.StatusDetails{}
	return failure
}

// answerInSetUp plays an empty cluster.
func (r *request) answerInSetUp() ([]byte, error) {
	gvk := GVKOf(r.resource.Kind)
	switch {
	case isWarming:
		return json.Marshal(r.resource.Kind)
	case r.method != http.MethodGet:
		setup.Refuse(r.resource.Plural, setup.Place(), "set-up runs at build time, and cannot write to a cluster")
		return nil, unsupported("write %s in set-up", r.resource.Plural)
	}
	noteRead(gvk)
	if r.key.Name != "" {
		return nil, apierrors.NewNotFound(schema.GroupResource{Group: gvk.Group, Resource: r.resource.Plural}, r.key.Name)
	}
	return r.listOf(nil, "")
}

func noteRead(gvk schema.GroupVersionKind) {
	noteProbe(gvk.Group)
	setup.Warn("set-up reads %s (%s), and finds none: it runs at build time, with no cluster", gvk.Kind, setup.Place())
}

// decodeProtobuf is for a client that was told to send it. It will take JSON back.
func (r *request) decodeProtobuf() error {
	if r.header.Get("Content-Type") != runtime.ContentTypeProtobuf || len(r.body) == 0 {
		return nil
	}
	object, gvk, err := builtin.Codecs.UniversalDeserializer().Decode(r.body, nil, nil)
	if err == nil {
		object.GetObjectKind().SetGroupVersionKind(*gvk)
		r.body, err = json.Marshal(object)
	}
	return err
}
