package sdk

import (
	"math/rand/v2"
	"slices"
	_ "unsafe"

	"pintle.dev/sdk/setup"
)

type generator struct {
	identity any
	seed     func(int64)
}

// Those of math/rand that were seeded in set-up. Every fresh instance would draw the same values from them.
var generators []generator

//go:linkname reseedRuntime pintle.reseed
func reseedRuntime()

//go:linkname seeded pintle.seeded
func seeded(identity any, seed func(int64)) {
	if !setup.IsOver && !slices.ContainsFunc(generators, func(known generator) bool { return known.identity == identity }) {
		generators = append(generators, generator{identity, seed})
	}
}

func reseed() {
	reseedRuntime()
	for _, own := range generators {
		own.seed(rand.Int64())
	}
}
