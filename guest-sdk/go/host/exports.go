package host

import "unsafe"

// Change has no Old on a create, and no New on a delete.
type Change struct {
	Old, New  []byte
	IsRevisit bool
}

// Plugin is what the host calls.
type Plugin interface {
	// Call runs one of the others, or a batch of them.
	Call(run func())
	Describe(settings []byte) ([]byte, error)
	Reconcile(controller string, key Key) []byte
	Map(controller string, kind Kind, change Change) ([]Key, error)
	Filter(controller string, change Change) (bool, error)
	Index(kind Kind, names []string, object []byte) ([][]string, error)
	Admit(isMutating bool, name string, review []byte) ([]byte, error)
	Convert(crd string, review []byte) ([]byte, error)
}

// Exported is set in set-up.
var Exported Plugin

var (
	returned [3]uint32
	lent     loan
)

// serve comes after an export has copied its arguments.
func serve(run func()) unsafe.Pointer {
	lent = loan{}
	hasCopiedArguments = true
	begin()
	end()
	Exported.Call(run)
	hasCopiedArguments = false
	return unsafe.Pointer(&returned)
}

// outcome lays out a result whose error is a string.
func outcome(address, length uint32, err error) [3]uint32 {
	if err != nil {
		address, length = lent.text(err.Error())
		return [3]uint32{1, address, length}
	}
	return [3]uint32{0, address, length}
}

func serveJSON(run func() ([]byte, error)) unsafe.Pointer {
	return serve(func() {
		data, err := run()
		address, length := lent.text(asText(data))
		returned = outcome(address, length, err)
	})
}

func serveBatch[T any](items []T, run func(T) (address, length uint32, err error)) unsafe.Pointer {
	return serve(func() {
		words := make([]uint32, 0, 3*len(items))
		for _, item := range items {
			result := outcome(run(item))
			words = append(words, result[:]...)
		}
		returned[0], returned[1] = lent.list(words, len(items))
	})
}

func copyChanges(address, length uint32) []Change {
	changes := make([]Change, length)
	for i, words := range view[[7]uint32](address, length) {
		if uint8(words[0]) != 0 {
			changes[i].Old = copyBytes(words[1], words[2])
		}
		if uint8(words[3]) != 0 {
			changes[i].New = copyBytes(words[4], words[5])
		}
		changes[i].IsRevisit = uint8(words[6]) != 0
	}
	return changes
}

//go:wasmexport pintle:controller/reconciler@1.1.0#describe
func exportDescribe(settings string) unsafe.Pointer {
	given := []byte(settings)
	return serveJSON(func() ([]byte, error) { return Exported.Describe(given) })
}

//go:wasmexport pintle:controller/reconciler@1.1.0#reconcile
func exportNamelessReconcile(apiVersion, kind, namespace, name string) unsafe.Pointer {
	return exportReconcile("", apiVersion, kind, namespace, name)
}

//go:wasmexport pintle:controller/controllers@1.1.0#reconcile
func exportReconcile(controller, _, _, namespace, name string) unsafe.Pointer {
	controller, key := own(controller), Key{own(namespace), own(name)}
	return serve(func() { returned[0], returned[1] = lent.text(asText(Exported.Reconcile(controller, key))) })
}

//go:wasmexport pintle:controller/controllers@1.1.0#map
func exportMap(controller, apiVersion, kindName string, changes, count uint32) unsafe.Pointer {
	controller, kind := own(controller), Kind{own(apiVersion), own(kindName)}
	return serveBatch(copyChanges(changes, count), func(change Change) (uint32, uint32, error) {
		keys, err := Exported.Map(controller, kind, change)
		texts := make([]string, 0, 2*len(keys))
		for _, key := range keys {
			texts = append(texts, key.Namespace, key.Name)
		}
		address, length := lent.texts(texts)
		return address, length / 2, err
	})
}

//go:wasmexport pintle:controller/controllers@1.1.0#filter
func exportFilter(controller, _, _ string, changes, count uint32) unsafe.Pointer {
	controller = own(controller)
	return serveBatch(copyChanges(changes, count), func(change Change) (uint32, uint32, error) {
		wakes, err := Exported.Filter(controller, change)
		if wakes {
			return 1, 0, err
		}
		return 0, 0, err
	})
}

//go:wasmexport pintle:controller/controllers@1.1.0#index
func exportIndex(apiVersion, kindName string, namesAt, nameCount, objects, objectCount uint32) unsafe.Pointer {
	kind := Kind{own(apiVersion), own(kindName)}
	var names []string
	for _, name := range copyEach(namesAt, nameCount) {
		names = append(names, asText(name))
	}
	return serveBatch(copyEach(objects, objectCount), func(object []byte) (uint32, uint32, error) {
		indexes, err := Exported.Index(kind, names, object)
		words := make([]uint32, 2*len(indexes))
		for i, values := range indexes {
			words[2*i], words[2*i+1] = lent.texts(values)
		}
		address, length := lent.list(words, len(indexes))
		return address, length, err
	})
}

//go:wasmexport pintle:controller/webhooks@1.1.0#validate
func exportValidate(name, review string) unsafe.Pointer {
	return admit(false, own(name), []byte(review))
}

//go:wasmexport pintle:controller/webhooks@1.1.0#mutate
func exportMutate(name, review string) unsafe.Pointer { return admit(true, own(name), []byte(review)) }

func admit(isMutating bool, name string, review []byte) unsafe.Pointer {
	return serveJSON(func() ([]byte, error) { return Exported.Admit(isMutating, name, review) })
}

//go:wasmexport pintle:controller/webhooks@1.1.0#convert
func exportConvert(crd, review string) unsafe.Pointer {
	crd, given := own(crd), []byte(review)
	return serveJSON(func() ([]byte, error) { return Exported.Convert(crd, given) })
}
