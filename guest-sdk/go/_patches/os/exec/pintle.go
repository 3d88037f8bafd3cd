package exec

import "errors"

//pintle:at func (c *Cmd) Start()
//pintle:do return pintleRefusal(c.Path)

func pintleRefusal(program string) error {
	return errors.New("a Pintle plugin cannot start a subprocess: " + program)
}
