// Package web carries the requests of every http.Transport.
package web

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"time"
	_ "unsafe"

	"pintle.dev/sdk/host"
	"pintle.dev/sdk/kube"
	"pintle.dev/sdk/setup"
)

// The host owns the connection, so these are for it to set.
var connectionHeaders = []string{"Host", "Connection", "Content-Length", "Transfer-Encoding"}

//go:linkname roots pintle.roots
func roots(*x509.CertPool) (own [][]byte, system bool, err error)

//go:linkname roundTrip pintle.roundTrip
func roundTrip(transport *http.Transport, request *http.Request) (*http.Response, error) {
	var body []byte
	if request.Body != nil {
		var err error
		body, err = io.ReadAll(request.Body)
		if err = errors.Join(err, request.Body.Close()); err != nil {
			return nil, err
		}
	}
	if err := request.Context().Err(); err != nil {
		return nil, err
	}
	if request.URL.Host == kube.Host {
		if own := transport.TLSClientConfig; own != nil && (own.Certificates != nil || own.GetClientCertificate != nil) {
			return nil, errors.New("a Pintle plugin cannot use credentials of its own on its cluster")
		}
		status, reply, err := kube.Serve(request, body)
		if err != nil {
			return nil, err
		}
		return response(request, status, http.Header{"Content-Type": {"application/json"}}, reply), nil
	}
	if !setup.IsOver {
		setup.Refuse(request.URL.Host, setup.Place(), "set-up runs at build time, and cannot send HTTP requests")
		return nil, errors.New("a Pintle plugin cannot send HTTP requests in set-up")
	}
	options, err := optionsFor(transport, request)
	if err != nil {
		return nil, fmt.Errorf("a Pintle plugin cannot use %w", err)
	}
	deadline, hasDeadline := request.Context().Deadline()
	if hasDeadline {
		options.TimeoutMs = max(1, time.Until(deadline).Milliseconds()+1)
	}
	method := request.Method
	if method == "" {
		method = http.MethodGet
	}
	reply, err := host.Send(method, request.URL.String(), headers(request), body, options)
	if err != nil {
		if hasDeadline && !time.Now().Before(deadline) {
			// Its timer has had no turn to run, and callers tell a timeout by the context's error.
			<-request.Context().Done()
			return nil, request.Context().Err()
		}
		return nil, err
	}
	header := http.Header{}
	for texts := reply.Headers; len(texts) > 0; texts = texts[2:] {
		header.Add(texts[0], texts[1])
	}
	return response(request, reply.Status, header, reply.Body), nil
}

func headers(request *http.Request) (texts []string) {
	var names []string
	for name := range request.Header {
		if !slices.Contains(connectionHeaders, http.CanonicalHeaderKey(name)) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	for _, name := range names {
		for _, value := range request.Header[name] {
			texts = append(texts, name, value)
		}
	}
	return texts
}

func response(request *http.Request, status int, header http.Header, body []byte) *http.Response {
	return &http.Response{
		Status: fmt.Sprint(status, " ", http.StatusText(status)), StatusCode: status,
		Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1,
		Header: header, Body: io.NopCloser(bytes.NewReader(body)), ContentLength: int64(len(body)), Request: request,
	}
}

// optionsFor fails with the name of a setting that the host cannot honour.
func optionsFor(transport *http.Transport, request *http.Request) (options host.HTTPOptions, err error) {
	if request.Host != "" && request.Host != request.URL.Host && request.Host+":" != request.URL.Host {
		return options, errors.New("a Request.Host that differs from the URL's")
	}
	if transport.Proxy != nil {
		if proxy, err := transport.Proxy(request); proxy != nil || err != nil {
			return options, errors.New("Transport.Proxy: set the proxy on the host")
		}
	}
	config := transport.TLSClientConfig
	switch {
	case request.URL.Scheme != "https":
		return options, nil
	case transport.DialTLSContext != nil || transport.DialTLS != nil:
		return options, errors.New("Transport.DialTLSContext")
	case config == nil:
		return options, nil
	case config.VerifyPeerCertificate != nil || config.VerifyConnection != nil:
		return options, errors.New("tls.Config.VerifyPeerCertificate or VerifyConnection")
	case config.ServerName != "" && config.ServerName != request.URL.Hostname():
		return options, errors.New("a tls.Config.ServerName that differs from the URL's host")
	}
	options.SkipTLSVerify, options.TLS13Only = config.InsecureSkipVerify, config.MinVersion >= tls.VersionTLS13
	if config.RootCAs != nil && !config.InsecureSkipVerify {
		own, system, err := roots(config.RootCAs)
		if err != nil {
			return options, fmt.Errorf("its tls.Config.RootCAs: %w", err)
		}
		if own == nil && !system {
			return options, errors.New("an empty tls.Config.RootCAs, which trusts no server")
		}
		options.CAPem, options.DefaultRoots = encodePEM("CERTIFICATE", own...), system && own != nil
	}
	options.IdentityPem, err = identity(config)
	return options, err
}

func identity(config *tls.Config) (string, error) {
	certificate := &tls.Certificate{}
	if config.GetClientCertificate != nil {
		var err error
		if certificate, err = config.GetClientCertificate(&tls.CertificateRequestInfo{Version: tls.VersionTLS13}); err != nil {
			return "", fmt.Errorf("its client certificate: %w", err)
		}
	} else if len(config.Certificates) > 0 {
		certificate = &config.Certificates[0]
	}
	if certificate == nil || len(certificate.Certificate) == 0 {
		return "", nil
	}
	key, err := x509.MarshalPKCS8PrivateKey(certificate.PrivateKey)
	if err != nil {
		return "", fmt.Errorf("its client certificate's key: %w", err)
	}
	return encodePEM("CERTIFICATE", certificate.Certificate...) + encodePEM("PRIVATE KEY", key), nil
}

func encodePEM(label string, blocks ...[]byte) string {
	var text []byte
	for _, block := range blocks {
		text = append(text, pem.EncodeToMemory(&pem.Block{Type: label, Bytes: block})...)
	}
	return string(text)
}
