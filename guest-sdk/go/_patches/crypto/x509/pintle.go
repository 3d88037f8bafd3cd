package x509

import _ "unsafe"

// The host verifies servers, so the system's pool is only a mark that stands for the host's roots.

//pintle:at func loadSystemRoots()
//pintle:do pool := NewCertPool(); pool.systemPool = true; return pool, nil

//go:linkname pintleRoots pintle.roots
func pintleRoots(pool *CertPool) (own [][]byte, system bool, err error) {
	for _, lazy := range pool.lazyCerts {
		certificate, err := lazy.getCert()
		if err != nil {
			return nil, false, err
		}
		own = append(own, certificate.Raw)
	}
	return own, pool.systemPool, nil
}
