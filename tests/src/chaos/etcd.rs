//! etcd's JSON gateway. Its watch gives the changes to all kinds in one order, and outlasts the API server.

use std::io::{BufRead, BufReader};

use crate::{Value, json};
use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::blocking::{Client, Response};

pub struct Etcd {
    client: Client,
    url: String,
}

pub struct Change {
    pub revision: u64,
    pub key: String,
    /// `None` for a deletion.
    pub value: Option<Vec<u8>>,
}

impl Etcd {
    pub fn new(url: String) -> Etcd {
        let client = Client::builder().no_proxy().timeout(None).tls_certs_only([]);
        Etcd { client: client.build().expect("build an HTTP client"), url }
    }

    pub fn revision(&self) -> u64 {
        let reply: Value =
            self.call("kv/range", json!({"key": BASE64_STANDARD.encode("none")})).json().expect("JSON");
        number(&reply["header"]["revision"])
    }

    pub fn compact(&self, revision: u64) {
        self.call("kv/compaction", json!({"revision": revision}));
    }

    /// Every change from now on, until etcd ends.
    pub fn changes(&self) -> impl Iterator<Item = Change> + use<> {
        let all = BASE64_STANDARD.encode([0]);
        let request =
            json!({"create_request": {"key": all, "range_end": all, "start_revision": self.revision()}});
        BufReader::new(self.call("watch", request)).lines().map_while(Result::ok).flat_map(|line| {
            let reply: Value = serde_json::from_str(&line).expect("parse a reply from etcd");
            reply["result"]["events"].as_array().into_iter().flatten().map(change).collect::<Vec<_>>()
        })
    }

    fn call(&self, function: &str, request: Value) -> Response {
        let reply = self.client.post(format!("{}/v3/{function}", self.url)).json(&request).send();
        reply.and_then(Response::error_for_status).expect("call etcd")
    }
}

fn change(event: &Value) -> Change {
    let bytes = |name| event["kv"][name].as_str().map(|text| BASE64_STANDARD.decode(text).expect("base64"));
    Change {
        revision: number(&event["kv"]["mod_revision"]),
        key: String::from_utf8(bytes("key").expect("a change has a key")).expect("a key is text"),
        value: bytes("value"),
    }
}

fn number(text: &Value) -> u64 {
    text.as_str().and_then(|text| text.parse().ok()).expect("a revision")
}
