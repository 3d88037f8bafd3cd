package signal

// A plugin gets no signals, and on WASI the goroutine that waits for them would spin.

//pintle:at func Notify(c chan<- os.Signal,
//pintle:do return

//pintle:at func Stop(c chan<- os.Signal)
//pintle:do return
