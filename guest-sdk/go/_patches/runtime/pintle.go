package runtime

import _ "unsafe"

//pintle:at func nanotime1() int64
//pintle:do return pintleNanotime()

//pintle:at func sysUnusedOS(v unsafe.Pointer, n uintptr)
//pintle:do if !pintleFrozen { memclrNoHeapPointers(v, n) }

// A stack that shrank before the snapshot would have to grow again in every instance.
//pintle:at func shrinkstack(gp *g)
//pintle:do if !pintleFrozen { return }

var (
	// Until then freed pages are zeroed, which keeps them out of the snapshot.
	pintleFrozen bool
	// An instance's clock starts anew, and must go on from where set-up left it.
	pintleClockOffset int64
)

func pintleNanotime() int64 {
	var now timestamp
	if clock_time_get(clockMonotonic, 0, &now) != 0 {
		throw("clock_time_get failed")
	}
	return int64(now) + pintleClockOffset
}

//go:linkname pintleFreeze pintle.freeze
func pintleFreeze() {
	pintleFrozen, pintleClockOffset = true, pintleNanotime()
}

//go:linkname pintleReseed pintle.reseed
func pintleReseed() {
	globalRand.init = false
	randinit()
	mrandinit(getg().m)
}

// pintleGrow is sbrk with no stack check, at which Go could switch goroutines in the middle of the host's reply.
//
//go:linkname pintleGrow pintle.grow
//go:nosplit
func pintleGrow(bytes uintptr) uintptr {
	start := bloc
	bloc += alignUp(bytes, physPageSize)
	if bloc > blocMax {
		if growMemory(int32((bloc-blocMax)/physPageSize)) < 0 {
			throw("out of memory")
		}
		blocMax = bloc
	}
	return start
}
