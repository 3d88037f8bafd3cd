package conformance

import (
	"context"
	"encoding/json"
	"errors"
	"regexp"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

var errorClasses = map[string]func(error) bool{
	"AlreadyExists":        apierrors.IsAlreadyExists,
	"BadRequest":           apierrors.IsBadRequest,
	"Canceled":             func(err error) bool { return errors.Is(err, context.Canceled) },
	"Conflict":             apierrors.IsConflict,
	"DeadlineExceeded":     func(err error) bool { return errors.Is(err, context.DeadlineExceeded) },
	"Forbidden":            apierrors.IsForbidden,
	"Invalid":              apierrors.IsInvalid,
	"NoMatch":              meta.IsNoMatchError,
	"NotFound":             apierrors.IsNotFound,
	"NotRegistered":        runtime.IsNotRegisteredError,
	"UnsupportedMediaType": apierrors.IsUnsupportedMediaType,
}

// varying matches uids, times, the resource versions in messages, and the place where a scheme was made.
var varying = regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|\d{4}-\d\d-\d\dT[\d:.]+Z|` +
	`ResourceVersion in (record \(\d+\)|object meta: \d+)|[\w/.@-]+\.go:\d+`)

// record keeps {"ok": value}, or {"error": ...} if there is one. A call among the arguments may fill in
// value, if that is a pointer.
func (r *run) record(step string, value any, err error) {
	result := map[string]any{"ok": value}
	if err != nil {
		result = map[string]any{"error": describe(err)}
	}
	text, err := json.Marshal(result)
	must(err)
	var plain any
	decoder := json.NewDecoder(strings.NewReader(string(text)))
	decoder.UseNumber()
	must(decoder.Decode(&plain))
	normalize(plain)
	text, err = json.Marshal(plain)
	must(err)
	r.results[step] = varying.ReplaceAllString(strings.ReplaceAll(string(text), r.namespace, "NAMESPACE"), "*")
}

// recordClasses is for an error whose text has a server's address or managed fields. It keeps {"ok": classes}.
func (r *run) recordClasses(step string, err error) {
	r.record(step, classesOf(err), nil)
}

// recordGet keeps the object as reader has it.
func (r *run) recordGet(step string, reader client.Reader, name string, object client.Object) {
	r.record(step, object, reader.Get(r.ctx, r.key(name), object))
}

// recordList keeps the sorted names of the items.
func (r *run) recordList(step string, reader client.Reader, list client.ObjectList, options ...client.ListOption) {
	err := reader.List(r.ctx, list, append(options, r.here)...)
	r.record(step, slices.Sorted(slices.Values(namesIn(list))), err)
}

func namesIn(list runtime.Object) (names []string) {
	must(meta.EachListItem(list, func(item runtime.Object) error {
		names = append(names, item.(client.Object).GetName())
		return nil
	}))
	return names
}

func describe(err error) map[string]any {
	description := map[string]any{"message": err.Error(), "is": classesOf(err)}
	if failure := apierrors.APIStatus(nil); errors.As(err, &failure) {
		status := failure.Status()
		description["reason"], description["code"], description["details"] = status.Reason, status.Code, status.Details
	}
	return description
}

func classesOf(err error) []string {
	classes := []string{}
	for class, holds := range errorClasses {
		if holds(err) {
			classes = append(classes, class)
		}
	}
	slices.Sort(classes)
	return classes
}

// normalize drops managed fields, and keeps only whether there is a resource version.
func normalize(value any) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			normalize(item)
		}
	case map[string]any:
		delete(value, "managedFields")
		if _, found := value["resourceVersion"]; found {
			value["resourceVersion"] = "*"
		}
		for _, member := range value {
			normalize(member)
		}
	}
}
