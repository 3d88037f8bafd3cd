package rand

import _ "unsafe"

//pintle:at func NewPCG(seed1, seed2 uint64)
//pintle:do p := &PCG{seed1, seed2}; pintleSeeded(p, func(int64) { p.Seed(Uint64(), Uint64()) }); return p

//pintle:at func NewChaCha8(seed [32]byte)
//pintle:do made := new(ChaCha8); made.Seed(seed); pintleSeeded(made, made.pintleReseed); return made

func (c *ChaCha8) pintleReseed(int64) {
	var seed [32]byte
	for i := range seed {
		seed[i] = byte(Uint32())
	}
	c.Seed(seed)
}

//go:linkname pintleSeeded pintle.seeded
func pintleSeeded(generator any, seed func(int64))
