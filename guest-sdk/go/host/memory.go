// Package host is the guest's side of wit/controller.wit, in the component model's canonical ABI.
package host

import (
	"bytes"
	"strings"
	"sync"
	"unsafe"
)

// The host puts arguments and replies in an arena, from which they are copied at once. It cannot be Go's heap:
// the WASI adapter also allocates, and does so from inside Go's runtime.
var (
	firstBlock         [256 << 10]byte
	start, next, limit uintptr

	// The adapter's stack and state, which last as long as the instance.
	adapterBlock [(128<<10)/8 + 8]uint64
	adapterUsed  uintptr

	// An import is under way, or its reply has yet to be copied.
	busy sync.Mutex
	// Until an export has copied its arguments, a goroutine left from an earlier call must not free them.
	hasCopiedArguments bool
	reply              [8]uint32
)

//go:linkname grow pintle.grow
func grow(bytes uintptr) uintptr

//go:wasmexport cabi_realloc
//go:nosplit
func allocate(_, _, align, size uintptr) uintptr {
	// Nothing in the contract is aligned to 8.
	if align == 8 && adapterUsed+size <= unsafe.Sizeof(adapterBlock) {
		adapterUsed += size
		return uintptr(unsafe.Pointer(&adapterBlock)) + adapterUsed - size
	}
	if limit == 0 {
		start = uintptr(unsafe.Pointer(&firstBlock))
		next, limit = start, start+unsafe.Sizeof(firstBlock)
	}
	at := (next + align - 1) &^ (align - 1)
	if at+size > limit {
		length := max(size, 2*(limit-start))
		start = grow(length)
		at, limit = start, start+length
	}
	next = at + size
	return at
}

// Size is how much memory the instance has taken so far.
func Size() int64 { return int64(grow(0)) }

// begin comes before an import, and returns the place for its reply.
func begin() unsafe.Pointer {
	busy.Lock()
	return unsafe.Pointer(&reply)
}

func end() {
	if hasCopiedArguments {
		next = start
	}
	busy.Unlock()
}

func view[T any](address, length uint32) []T {
	if length == 0 {
		return nil
	}
	return unsafe.Slice((*T)(unsafe.Add(nil, address)), length)
}

func copyBytes(address, length uint32) []byte { return bytes.Clone(view[byte](address, length)) }

func copyText(address, length uint32) string { return string(view[byte](address, length)) }

// copyEach copies a list of lists of bytes.
func copyEach(address, length uint32) [][]byte {
	items := make([][]byte, length)
	for i, item := range view[[2]uint32](address, length) {
		items[i] = copyBytes(item[0], item[1])
	}
	return items
}

func own(argument string) string { return strings.Clone(argument) }

func asText(data []byte) string { return unsafe.String(unsafe.SliceData(data), len(data)) }

// A loan keeps what the host is about to read from being collected or moved.
type loan struct{ kept []any }

func (l *loan) text(text string) (address, length uint32) {
	text = strings.ToValidUTF8(text, "\uFFFD")
	l.kept = append(l.kept, text)
	return uint32(uintptr(unsafe.Pointer(unsafe.StringData(text)))), uint32(len(text))
}

// list lends the elements of a list, which are laid out in words.
func (l *loan) list(words []uint32, elements int) (address, length uint32) {
	l.kept = append(l.kept, words)
	return uint32(uintptr(unsafe.Pointer(unsafe.SliceData(words)))), uint32(elements)
}

func (l *loan) texts(texts []string) (address, length uint32) {
	words := make([]uint32, 2*len(texts))
	for i, text := range texts {
		words[2*i], words[2*i+1] = l.text(text)
	}
	return l.list(words, len(texts))
}

// valid is for a string argument, since the host traps on one that is not UTF-8.
func valid(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }
