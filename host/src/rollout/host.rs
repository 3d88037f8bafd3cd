use std::{net::SocketAddr, sync::Arc, time::Duration};

use super::webhooks::Endpoint;

use crate::{
    cluster::{Client, Peers, Shards},
    loader::Loader,
    model::{grant::Namespaces, source::Reference},
    util::tls::Roots,
};

/// What every plugin of one host shares.
pub struct Host {
    pub client: Client,
    pub loader: Loader,
    pub namespaces: Namespaces,
    pub roots: Roots,
    /// How often a ServiceAccount's right to what is cached for it is confirmed.
    pub review_interval: Duration,
    /// Whether this replica may write. Without leader election it always may.
    pub leading: tokio::sync::watch::Receiver<bool>,
    /// `None` without leader election.
    pub lease: Option<Reference>,
    /// `None` without leader election.
    pub peers: Option<Peers>,
    /// `None` without --shards.
    pub shards: Option<Arc<Shards>>,
    /// Where others reach its HTTP endpoints, if that is known.
    pub address: Option<SocketAddr>,
    /// `None` without --webhook-listen.
    pub webhooks: Option<Arc<Endpoint>>,
}

impl Host {
    pub fn is_leading(&self) -> bool {
        *self.leading.borrow()
    }
}
