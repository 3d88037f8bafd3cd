package host

import (
	"runtime"
	"unsafe"
)

type Level uint32

const (
	Debug Level = iota
	Info
	Warn
	Failure
)

// Log takes its fields as a JSON object, or no bytes.
func Log(level Level, message string, fields []byte) {
	write(level, valid(message), valid(asText(fields)))
}

// Abort ends the call as crashed, and the host drops the instance.
func Abort(message string) { abort(valid(message)) }

func Settings() []byte {
	settings(begin())
	defer end()
	return copyBytes(reply[0], reply[1])
}

func Limits() []byte {
	limits(begin())
	defer end()
	return copyBytes(reply[0], reply[1])
}

func Record(samples []byte) error {
	record(asText(samples), begin())
	return nothing()
}

type EventOptions struct {
	UID         string            `json:"uid,omitempty"`
	Annotations map[string]string `json:"annotations,omitempty"`
	Action      string            `json:"action,omitempty"`
	Related     any               `json:"related,omitempty"`
	Component   string            `json:"component,omitempty"`
}

func Emit(kind Kind, key Key, isWarning bool, reason, message string, options EventOptions) error {
	var eventType uint32
	if isWarning {
		eventType = 1
	}
	emitOn(valid(kind.APIVersion), valid(kind.Kind), valid(key.Namespace), valid(key.Name), eventType, valid(reason), valid(message), encode(options), begin())
	return nothing()
}

type HTTPOptions struct {
	TimeoutMs     int64  `json:"timeoutMs,omitempty"`
	CAPem         string `json:"caPem,omitempty"`
	DefaultRoots  bool   `json:"defaultRoots,omitempty"`
	SkipTLSVerify bool   `json:"skipTlsVerify,omitempty"`
	IdentityPem   string `json:"identityPem,omitempty"`
	TLS13Only     bool   `json:"tls13Only,omitempty"`
}

type Response struct {
	Status int
	// Names and values in turn.
	Headers []string
	Body    []byte
}

// Send takes the names and values of its headers in turn.
func Send(method, url string, headers []string, body []byte, options HTTPOptions) (*Response, error) {
	lent := &loan{}
	address, length := lent.texts(headers)
	send(valid(method), valid(url), address, length/2, asText(body), encode(options), begin())
	defer end()
	runtime.KeepAlive(lent)
	if err := failure(); err != nil {
		return nil, err
	}
	response := &Response{Status: int(uint16(reply[1])), Body: copyBytes(reply[4], reply[5])}
	for _, text := range view[[2]uint32](reply[2], 2*reply[3]) {
		response.Headers = append(response.Headers, copyText(text[0], text[1]))
	}
	return response, nil
}

//go:wasmimport pintle:controller/log@1.1.0 write
func write(level Level, message, fields string)

//go:wasmimport pintle:controller/log@1.1.0 abort
func abort(message string)

//go:wasmimport pintle:controller/settings@1.1.0 get
func settings(reply unsafe.Pointer)

//go:wasmimport pintle:controller/settings@1.1.0 limits
func limits(reply unsafe.Pointer)

//go:wasmimport pintle:controller/metrics@1.1.0 record
func record(samples string, reply unsafe.Pointer)

//go:wasmimport pintle:controller/events@1.1.0 emit-on
func emitOn(apiVersion, kind, namespace, name string, eventType uint32, reason, message, options string, reply unsafe.Pointer)

//go:wasmimport pintle:controller/http@1.1.0 send
func send(method, url string, headers, headerCount uint32, body, options string, reply unsafe.Pointer)
