//! Straight to the API server's storage, which takes in objects many times faster than the server does.

use base64::prelude::{BASE64_STANDARD, Engine};
use pintle_tests::{Value, json};
use reqwest::blocking::Client;

/// Within etcd's limit on one transaction.
const BATCH: usize = 64;

pub struct Etcd {
    client: Client,
    url: String,
}

impl Etcd {
    pub fn new(url: String) -> Self {
        Self { client: Client::builder().no_proxy().tls_certs_only([]).build().expect("build a client"), url }
    }

    pub fn get(&self, key: &str) -> Vec<u8> {
        let found = self.call("range", &json!({"key": BASE64_STANDARD.encode(key)}));
        BASE64_STANDARD.decode(found["kvs"][0]["value"].as_str().expect("the key exists")).expect("base64")
    }

    pub fn put_all(&self, entries: impl Iterator<Item = (String, Vec<u8>)>) {
        self.transact(entries.map(|(key, value)| {
            json!({"requestPut": {"key": BASE64_STANDARD.encode(key), "value": BASE64_STANDARD.encode(value)}})
        }));
    }

    pub fn delete_all(&self, keys: impl Iterator<Item = String>) {
        self.transact(keys.map(|key| json!({"requestDeleteRange": {"key": BASE64_STANDARD.encode(key)}})));
    }

    fn transact(&self, operations: impl Iterator<Item = Value>) {
        let mut operations = operations.peekable();
        while operations.peek().is_some() {
            self.call("txn", &json!({"success": operations.by_ref().take(BATCH).collect::<Vec<_>>()}));
        }
    }

    fn call(&self, function: &str, request: &Value) -> Value {
        let reply = self.client.post(format!("{}/v3/kv/{function}", self.url)).json(request).send();
        reply.and_then(|reply| reply.error_for_status()?.json()).expect("call etcd")
    }
}
