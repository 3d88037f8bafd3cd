package net

import "errors"

// On WASI, Go would imitate a network inside the instance, on which a listener hears nothing.

//pintle:at func (d *Dialer) DialContext(ctx context.Context, network, address string)
//pintle:do return nil, pintleRefusal(network, address)

//pintle:at func (lc *ListenConfig) Listen(ctx context.Context, network, address string)
//pintle:do return nil, pintleRefusal(network, address)

//pintle:at func socket(ctx context.Context, net string,
//pintle:do return nil, pintleRefusal(net, "")

func pintleRefusal(network, address string) error {
	if address != "" {
		network += " " + address
	}
	return errors.New("a Pintle plugin cannot open a socket (" + network + "): it has only net/http's client")
}
