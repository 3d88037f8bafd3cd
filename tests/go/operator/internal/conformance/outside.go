package conformance

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"io"
	"net"
	"net/http"
	"os/exec"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	orchardv1 "example.com/orchard/api/v1"
)

// sendHTTP takes the origins "plain", "tls" and "mutual", and in PEM their "ca" and a client's "identity".
func sendHTTP(r *run) {
	send := func(step string, client *http.Client, method, url, body string) {
		request, err := http.NewRequestWithContext(r.ctx, method, url, strings.NewReader(body))
		must(err)
		request.Header.Set("X-Picker", "orchard")
		response, err := client.Do(request)
		if err != nil {
			// The text depends on the TLS library.
			r.record(step, "failed", nil)
			return
		}
		defer response.Body.Close()
		reply, err := io.ReadAll(response.Body)
		r.record(step, []string{response.Status, response.Header.Get("X-Method"), string(reply)}, err)
	}
	with := func(config *tls.Config) *http.Client {
		transport := http.DefaultTransport.(*http.Transport).Clone()
		transport.TLSClientConfig = config
		return &http.Client{Transport: transport}
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(r.args["ca"]))
	identity, err := tls.X509KeyPair([]byte(r.args["identity"]), []byte(r.args["identity"]))
	must(err)

	send("get", http.DefaultClient, "GET", r.args["plain"]+"/a%2Fb?c=d", "")
	send("post", http.DefaultClient, "POST", r.args["plain"], "é")
	send("error status", http.DefaultClient, "GET", r.args["plain"]+"/busy", "")
	send("redirect", http.DefaultClient, "GET", r.args["plain"]+"/moved", "")
	send("unknown authority", http.DefaultClient, "GET", r.args["tls"], "")
	send("own roots", with(&tls.Config{RootCAs: roots}), "GET", r.args["tls"], "")
	send("unverified", with(&tls.Config{InsecureSkipVerify: true}), "GET", r.args["tls"], "")
	send("no client certificate", with(&tls.Config{RootCAs: roots}), "GET", r.args["mutual"], "")
	send("client certificate", with(&tls.Config{RootCAs: roots, Certificates: []tls.Certificate{identity}}), "GET", r.args["mutual"], "")

	both, err := x509.SystemCertPool()
	must(err)
	both.AppendCertsFromPEM([]byte(r.args["ca"]))
	send("system roots", http.DefaultClient, "GET", r.args["public"], "")
	send("own roots alone", with(&tls.Config{RootCAs: roots}), "GET", r.args["public"], "")
	send("both roots, own server", with(&tls.Config{RootCAs: both}), "GET", r.args["tls"], "")
	send("both roots, public server", with(&tls.Config{RootCAs: both}), "GET", r.args["public"], "")
	send("TLS 1.3", with(&tls.Config{RootCAs: both, MinVersion: tls.VersionTLS13}), "GET", r.args["tls"], "")
	send("TLS 1.3, outdated server", with(&tls.Config{RootCAs: both, MinVersion: tls.VersionTLS13}), "GET", r.args["public"], "")
}

// useProcess does what only a process of its own can. It takes the "origin" of an HTTP server.
func useProcess(r *run) {
	r.record("subprocess", nil, exec.Command("true").Run())

	connection, err := net.Dial("tcp", strings.TrimPrefix(r.args["origin"], "http://"))
	if r.record("socket", nil, err); err == nil {
		must(connection.Close())
	}
	response, err := http.Get(r.args["origin"])
	if r.record("any origin", nil, err); err == nil {
		must(response.Body.Close())
	}

	maps := kubernetes.NewForConfigOrDie(r.Manager.GetConfig()).CoreV1().ConfigMaps(r.namespace)
	watcher, err := maps.Watch(r.ctx, metav1.ListOptions{})
	if r.record("clientset watch", nil, err); err == nil {
		watcher.Stop()
	}
	tenant := rest.CopyConfig(r.Manager.GetConfig())
	tenant.BearerToken = cmp.Or(tenant.BearerToken, "a tenant's")
	_, err = kubernetes.NewForConfigOrDie(tenant).CoreV1().ConfigMaps(r.namespace).List(r.ctx, metav1.ListOptions{})
	r.record("own token", nil, err)
	late := source.Kind(r.Manager.GetCache(), &orchardv1.Fruit{}, handler.TypedFuncs[*orchardv1.Fruit, reconcile.Request]{})
	r.record("controller watch", nil, r.Controller.Watch(late))
}
