package http

import _ "unsafe"

//pintle:at func (t *Transport) RoundTrip(req *Request)
//pintle:do return pintleRoundTrip(t, req)

//go:linkname pintleRoundTrip pintle.roundTrip
func pintleRoundTrip(*Transport, *Request) (*Response, error)
