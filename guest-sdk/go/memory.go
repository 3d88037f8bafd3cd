package sdk

import (
	"bytes"
	"runtime"
	"runtime/debug"
	"strconv"

	"pintle.dev/sdk/host"
)

// A collection walks all that set-up left, so a short pass should never need one.
const gcPercent = 200

var (
	// What Go's runtime does not count: the program's own data.
	staticBytes int64
	// The limit that the collector is set for.
	fittedBytes int64
)

// neededMemory leaves the passes several times the room that set-up took.
func neededMemory() int64 {
	needed := int64(256 << 20)
	for needed < 3*host.Size() && needed < 2<<30 {
		needed *= 2
	}
	return needed
}

// growStack gives the goroutine the stack that a call into a client takes, so that no instance has to copy it.
//
//go:noinline
func growStack(index int) byte {
	var room [24 << 10]byte
	room[index]++
	return room[index/2]
}

func compact(limit int64) {
	debug.FreeOSMemory()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	staticBytes = host.Size() - int64(stats.Sys)
	debug.SetGCPercent(gcPercent)
	setLimit(limit)
}

// fitMemory takes the host's `limits`. A decoder would cost each fresh instance more than the rest of its start.
func fitMemory(limits []byte) {
	_, rest, _ := bytes.Cut(limits, []byte(`"memoryBytes":`))
	digits := rest[:len(rest)-len(bytes.TrimLeft(rest, "0123456789"))]
	if limit, err := strconv.ParseInt(string(digits), 10, 64); err == nil && limit != fittedBytes {
		setLimit(limit)
	}
}

// The host stops an instance at its limit, and does not reuse one that is past three quarters of it.
func setLimit(limit int64) {
	fittedBytes = limit
	debug.SetMemoryLimit(max(limit*2/3-staticBytes, 0))
}
