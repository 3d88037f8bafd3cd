//! Registries and signatures, with the real cosign and oras.

mod air_gap;
pub mod authentication;
mod authority;
mod diff;
mod formats;
mod hosting;
mod keyless;
mod policy_status;
mod publishing;
mod refusals;
mod rotation;
pub mod site;
mod stored;

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use pintle_tests::cosign::SigningKey;
use pintle_tests::registry::Registry;
use pintle_tests::{Finish, Output, Swappable, Value, fixture, json};

pub static ACME: LazyLock<SigningKey> = LazyLock::new(|| SigningKey::new("acme"));
pub static OTHER: LazyLock<SigningKey> = LazyLock::new(|| SigningKey::new("other"));

pub fn echo() -> PathBuf {
    fixture("echo")
}

fn bytes(path: impl AsRef<Path>) -> Vec<u8> {
    std::fs::read(path).unwrap()
}

fn sha256(content: &[u8]) -> Vec<u8> {
    aws_lc_rs::digest::digest(&aws_lc_rs::digest::SHA256, content).as_ref().into()
}

fn digest(content: &[u8]) -> String {
    format!("sha256:{}", hex::encode(sha256(content)))
}

/// Returns the reference by digest of `echo`, pushed as the tag 1 and signed by [`ACME`].
pub fn publish(registry: &Registry) -> String {
    let pinned = registry.push_with_oras(echo(), "1");
    ACME.sign(&pinned);
    pinned
}

fn verify(registry: &Registry, reference: &str, key: &SigningKey) -> Output {
    registry.pintle(&["verify", reference, "-o", "json", "--key"]).arg(key.public_file()).finish()
}

fn policy(name: &str, spec: Value) -> Value {
    json!({"apiVersion": "pintle.dev/v1alpha1", "kind": "TrustPolicy", "metadata": {"name": name}, "spec": spec})
}

/// A policy for every plugin, unless `spec` has a `match`.
fn policy_file(mut spec: Value) -> Swappable {
    spec.as_object_mut().unwrap().entry("match").or_insert(json!(["*"]));
    Swappable::new("policy.yaml", policy("team", spec).to_string())
}

fn verify_by_policy(registry: &Registry, reference: &str, spec: Value) -> Output {
    registry.pintle(&["verify", reference, "-o", "json", "--policy"]).arg(policy_file(spec).path()).finish()
}

/// A copy of `echo` with this in its signature file.
pub fn signed_file(bundles: &str) -> Swappable {
    let file = Swappable::copy_of(echo());
    std::fs::write(file.path().with_added_extension("sigstore.json"), bundles).unwrap();
    file
}
