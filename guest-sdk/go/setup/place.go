package setup

import (
	"fmt"
	"reflect"
	"runtime"
	"strings"
)

// Stack is a goroutine's callers.
type Stack []uintptr

func Callers() Stack {
	stack := make(Stack, 100)
	return stack[:runtime.Callers(2, stack)]
}

// Frames leaves out the SDK's own.
func (stack Stack) Frames() []runtime.Frame {
	var kept []runtime.Frame
	for frames, more := runtime.CallersFrames(stack), len(stack) > 0; more; {
		var frame runtime.Frame
		if frame, more = frames.Next(); !isSDK(frame.File) {
			kept = append(kept, frame)
		}
	}
	return kept
}

// Place names the innermost line that is the operator's, after that of the library which acted for it.
func (stack Stack) Place() string {
	var library string
	for _, frame := range stack.Frames() {
		switch {
		case isOwn(frame.File) && library != "":
			return library + ", called from " + Line(frame.File, frame.Line)
		case isOwn(frame.File):
			return Line(frame.File, frame.Line)
		case library == "" && !IsFramework(frame.File):
			library = Line(frame.File, frame.Line)
		}
	}
	return library
}

// Place is that of the current call.
func Place() string { return Callers().Place() }

// Line makes a path in the operator's module relative to it.
func Line(file string, line int) string {
	return fmt.Sprintf("%s:%d", strings.TrimPrefix(file, Input.Module+"/"), line)
}

// IsFramework tells whether a file is the SDK's, Go's, or of a library that every operator has.
func IsFramework(file string) bool {
	first, _, _ := strings.Cut(file, "/")
	if isOwn(file) {
		return false
	}
	for _, prefix := range []string{"sigs.k8s.io/controller-runtime", "k8s.io/", "github.com/prometheus/", "golang.org/x/"} {
		if strings.HasPrefix(file, prefix) {
			return true
		}
	}
	return isSDK(file) || !strings.Contains(first, ".")
}

func isOwn(file string) bool { return strings.HasPrefix(file, Input.Module+"/") && !isSDK(file) }

func isSDK(file string) bool {
	return strings.Contains(file, "/pintlesdk/") || strings.HasSuffix(file, "/pintle.go")
}

// NameOf is the name of a value's type without its parameters, or of a function, as in source.Channel or main.run.
func NameOf(value any) string {
	name := fmt.Sprintf("%T", value)
	if reflected := reflect.ValueOf(value); reflected.Kind() == reflect.Func {
		name = runtime.FuncForPC(reflected.Pointer()).Name()
	}
	name, _, _ = strings.Cut(name, "[")
	name = name[strings.LastIndex(name, "/")+1:]
	// These would need quotes in a shell.
	return strings.NewReplacer("*", "", "(", "", ")", "", "-fm", "").Replace(name)
}
