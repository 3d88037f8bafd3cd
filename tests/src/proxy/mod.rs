//! A proxy between host and API server that records every request and injects faults.
//!
//! ```text
//! let proxy = Proxy::start(cluster);
//! let host = Host::on(cluster).proxy(&proxy).file(plugin("server-binding")).start();
//! let write = proxy.on(Request::is_write).once().hold_request();
//! // ...cause a write...
//! write.wait_hit();
//! // ...race with it...
//! write.release();
//! ```

mod exchange;
mod reply;
mod request;
mod rule;
mod watch;

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::Mutex;
use tokio::net::TcpListener;
use tokio::task::JoinHandle;

pub use reply::Reply;
pub use request::Request;
pub use rule::{Rule, RuleBuilder};

use crate::{Cluster, eventually, runtime};
use rule::{Fault, Rules};
use watch::{Fate, Watches};

/// Speaks plain HTTP/1.1 to the host and TLS to the API server. Dropping it closes every connection.
pub struct Proxy {
    address: SocketAddr,
    shared: Arc<Shared>,
    listener: JoinHandle<()>,
}

struct Shared {
    server: String,
    client: reqwest::Client,
    requests: Mutex<Vec<Request>>,
    /// Writes that are held, or that the server has yet to answer.
    writes_under_way: AtomicUsize,
    rules: Rules,
    watches: Watches,
}

impl Proxy {
    pub fn start(cluster: &Cluster) -> Proxy {
        let upstream = cluster.kubeconfig();
        let client = reqwest::Client::builder()
            .no_proxy()
            .http1_only()
            .redirect(reqwest::redirect::Policy::none())
            .tls_certs_only([upstream.ca_certificate()]);
        let shared = Arc::new(Shared {
            server: upstream.server,
            client: client.build().expect("build an HTTP client"),
            requests: Mutex::default(),
            writes_under_way: AtomicUsize::new(0),
            rules: Rules::default(),
            watches: Watches::default(),
        });
        let socket = runtime().block_on(TcpListener::bind("127.0.0.1:0")).expect("bind a loopback port");
        let address = socket.local_addr().expect("a bound socket has an address");
        Proxy { address, listener: runtime().spawn(exchange::accept(socket, shared.clone())), shared }
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// The matching requests so far, in order of arrival, whether or not they were forwarded.
    pub fn requests(&self, matches: impl Fn(&Request) -> bool) -> Vec<Request> {
        self.shared.requests.lock().iter().filter(|request| matches(request)).cloned().collect()
    }

    pub fn count(&self, matches: impl Fn(&Request) -> bool) -> usize {
        self.requests(matches).len()
    }

    /// The first matching request, which may have arrived already.
    #[track_caller]
    pub fn wait_request(&self, what: &str, matches: impl Fn(&Request) -> bool) -> Request {
        eventually(what, || self.requests(&matches).into_iter().next())
    }

    /// Waits until the server has answered every write, also those of a host that has been killed.
    #[track_caller]
    pub fn wait_writes_answered(&self) {
        eventually("no write is under way", || self.shared.writes_under_way.load(Ordering::SeqCst) == 0);
    }

    /// Empties the record, so that what follows can be counted from zero.
    pub fn forget_requests(&self) {
        self.shared.requests.lock().clear();
    }

    /// The matching watches that are open now, as the host sees it.
    pub fn open_watches(&self, matches: impl Fn(&Request) -> bool) -> Vec<Request> {
        self.shared.watches.open(matches)
    }

    /// Begins a rule for the requests that match. Of several rules for one request, the oldest applies.
    pub fn on(&self, matches: impl Fn(&Request) -> bool + Send + Sync + 'static) -> RuleBuilder<'_> {
        RuleBuilder::new(&self.shared.rules, Box::new(matches))
    }

    /// Breaks the connection of each matching open watch, losing any events held back. Returns how many.
    pub fn cut_watches(&self, matches: impl Fn(&Request) -> bool) -> usize {
        self.shared.watches.impose(Fate::Cut, matches)
    }

    /// Makes each matching open watch silent for good, without closing it. New ones work. Returns how many.
    pub fn silence_watches(&self, matches: impl Fn(&Request) -> bool) -> usize {
        self.shared.watches.impose(Fate::Silent, matches)
    }

    /// Nothing passes in either direction, and nothing is closed. When the rule ends, the requests that it
    /// swallowed lose their connections and the open watches catch up.
    pub fn black_hole(&self) -> Rule {
        self.on(|_| true).inject(Fault::BlackHole)
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.listener.abort();
    }
}
