package rand

import _ "unsafe"

//pintle:at func (rng *rngSource) Seed(seed int64)
//pintle:do pintleSeeded(rng, rng.Seed)

//go:linkname pintleSeeded pintle.seeded
func pintleSeeded(generator any, seed func(int64))
