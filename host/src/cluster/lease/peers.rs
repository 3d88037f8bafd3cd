//! How a standby reaches the leader, and shows that it is a replica: only one that may update the Lease can put the
//! digest of its token there.

use std::net::SocketAddr;

use aws_lc_rs::digest::{SHA256, digest};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD as BASE64};
use http::Method;
use serde_json::Value;

use crate::{
    cluster::{Api, Request},
    model::{CallError, Code, source::Reference},
};

/// On a Lease: where its holder serves HTTP.
pub const ADDRESS: &str = "pintle.dev/address";
/// On a Lease: the digests of the tokens of the standbys that have lately asked its holder something.
const PEERS: &str = "pintle.dev/peers";
const MOST_PEERS: usize = 16;
const ATTEMPTS: u32 = 5;

pub struct Peers {
    api: Api,
    path: String,
    pub token: String,
}

impl Peers {
    pub fn new(api: &Api, Reference { namespace, name }: &Reference) -> Result<Self, CallError> {
        let mut token = [0; 32];
        aws_lc_rs::rand::fill(&mut token)
            .map_err(|_| Code::Other.because("the system's random number generator failed"))?;
        let path = format!("/apis/coordination.k8s.io/v1/namespaces/{namespace}/leases/{name}");
        Ok(Self { api: api.clone(), path, token: BASE64.encode(token) })
    }

    /// The address of the leader, which from then on accepts this replica's token.
    pub async fn leader(&self) -> Result<SocketAddr, CallError> {
        let (own, mut attempts) = (digest_of(&self.token), 0);
        loop {
            let mut lease: Value = self.api.fetch(Request::get(&self.path)).await?;
            if lease["spec"]["holderIdentity"].as_str().is_none_or(str::is_empty) {
                return Err(Code::Unavailable.because("no replica holds the Lease"));
            }
            let address =
                lease["metadata"]["annotations"][ADDRESS].as_str().and_then(|address| address.parse().ok());
            let address = address.ok_or_else(|| Code::Unavailable.because("it needs --advertise-address"))?;
            if known(&lease).any(|digest| digest == own) {
                return Ok(address);
            }
            let all: Vec<_> = [&*own].into_iter().chain(known(&lease)).take(MOST_PEERS).collect();
            lease["metadata"]["annotations"][PEERS] = all.join(" ").into();
            attempts += 1;
            match self.api.send(Request::new(Method::PUT, &self.path).json(&lease)).await {
                Err(error) if error.code == Code::Conflict && attempts < ATTEMPTS => {}
                result => return result.map(|_| address),
            }
        }
    }

    pub fn digest(&self) -> String {
        digest_of(&self.token)
    }

    pub async fn accepts(&self, token: &str) -> Result<bool, CallError> {
        let (lease, given): (Value, _) = (self.api.fetch(Request::get(&self.path)).await?, digest_of(token));
        Ok(known(&lease).any(|digest| digest == given))
    }
}

fn known(lease: &Value) -> impl Iterator<Item = &str> {
    lease["metadata"]["annotations"][PEERS].as_str().unwrap_or_default().split_whitespace()
}

pub(super) fn digest_of(token: &str) -> String {
    BASE64.encode(digest(&SHA256, token.as_bytes()))
}
