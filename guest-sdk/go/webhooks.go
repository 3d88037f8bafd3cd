package sdk

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	_ "unsafe"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/webhook/conversion"

	"pintle.dev/sdk/kube"
	"pintle.dev/sdk/setup"
)

const conversionPath = "/convert"

type registeredHook struct {
	path, place string
	handler     http.Handler
}

var (
	hooks      []registeredHook
	converters []schema.GroupKind
)

//go:linkname registerWebhook pintle.registerWebhook
func registerWebhook(path string, handler http.Handler) {
	hooks = append(hooks, registeredHook{path, setup.Place(), handler})
}

//go:linkname registerConverter pintle.registerConverter
func registerConverter(group, kind string) {
	converters = append(converters, schema.GroupKind{Group: group, Kind: kind})
}

func handlerAt(path string) http.Handler {
	if i := slices.IndexFunc(hooks, func(hook registeredHook) bool { return hook.path == path }); i >= 0 {
		return hooks[i].handler
	}
	return nil
}

func declareWebhooks() (declared []json.RawMessage) {
	for _, hook := range setup.Input.Webhooks {
		if handlerAt(hook.Path) == nil {
			setup.Refuse(hook.Name, hook.Place, fmt.Sprintf("set-up registers no handler for this webhook's path, %s", hook.Path))
		} else if !setup.IsLeftOut(hook.Name) {
			declared = append(declared, hook.Declared)
		}
	}
	for _, hook := range hooks {
		isConfigured := slices.ContainsFunc(setup.Input.Webhooks, func(own setup.Webhook) bool { return own.Path == hook.path }) ||
			slices.ContainsFunc(setup.Input.CRDs, func(own setup.CRD) bool { return own.ConversionPath == hook.path })
		if !isConfigured && hook.path != conversionPath && !setup.IsLeftOut(hook.path) {
			setup.Warn("the handler for %s (%s) is never called: no webhook configuration has that path", hook.path, hook.place)
		}
	}
	return declared
}

type declaredConversion struct {
	CRD      string   `json:"crd"`
	Versions []string `json:"versions"`
}

func declareConversions() (declared []declaredConversion) {
	isUsed := false
	for _, crd := range setup.Input.CRDs {
		path := conversionPathOf(crd.Name)
		isConverted := handlerAt(path) != nil && (crd.ConversionPath != "" || hasConverter(crd))
		isUsed = isUsed || isConverted && path == conversionPath
		switch {
		case setup.IsLeftOut(crd.Name):
		case isConverted:
			declared = append(declared, declaredConversion{crd.Name, crd.Versions})
		case crd.ConversionPath != "":
			setup.Refuse(crd.Name, crd.Place, fmt.Sprintf("set-up registers no handler for its conversion webhook's path, %s", path))
		case crd.SchemasDiffer:
			setup.Warn("%s (%s): its versions differ, and set-up registers no conversion for it", crd.Name, crd.Place)
		}
	}
	if i := slices.IndexFunc(hooks, func(hook registeredHook) bool { return hook.path == conversionPath }); i >= 0 && !isUsed {
		setup.Refuse(conversionPath, hooks[i].place, "the build found no CRD that this converts. Give it the CRDs with their spec.conversion")
	}
	return declared
}

func hasConverter(crd setup.CRD) bool {
	kind := schema.GroupKind{Group: crd.Group, Kind: crd.Kind}
	return slices.Contains(converters, kind) || slices.ContainsFunc(crd.Versions, func(version string) bool {
		object, err := kube.Scheme.New(kind.WithVersion(version))
		if err != nil {
			return false
		}
		converts, _ := conversion.IsConvertible(kube.Scheme, object)
		return converts
	})
}

func conversionPathOf(name string) string {
	if i := slices.IndexFunc(setup.Input.CRDs, func(crd setup.CRD) bool { return crd.Name == name }); i >= 0 {
		return cmp.Or(setup.Input.CRDs[i].ConversionPath, conversionPath)
	}
	return conversionPath
}

func admit(isMutating bool, name string, review []byte) ([]byte, error) {
	for _, hook := range setup.Input.Webhooks {
		if hook.Name == name && hook.Mutating == isMutating {
			return serve(hook.Path, review)
		}
	}
	return nil, fmt.Errorf("the operator has no webhook %q", name)
}

func serve(path string, review []byte) ([]byte, error) {
	request, err := http.NewRequestWithContext(baseContext(), http.MethodPost, path, bytes.NewReader(review))
	handler := handlerAt(path)
	if err != nil || handler == nil {
		return nil, fmt.Errorf("the operator has no handler for %s", path)
	}
	request.Header.Set("Content-Type", "application/json")
	reply := &replyWriter{header: http.Header{}, status: http.StatusOK}
	handler.ServeHTTP(reply, request)
	if reply.status != http.StatusOK {
		return nil, fmt.Errorf("the handler for %s answered %d: %s", path, reply.status, reply.Bytes())
	}
	return reply.Bytes(), nil
}

type replyWriter struct {
	bytes.Buffer
	header http.Header
	status int
}

func (w *replyWriter) Header() http.Header { return w.header }

func (w *replyWriter) WriteHeader(status int) { w.status = status }
