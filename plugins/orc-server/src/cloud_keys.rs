//! Which keys of a cloud in `clouds.yaml` must be refused, among those that are not read.

use std::collections::BTreeMap;

use serde_json::{Value, json};

/// Keys beside `auth` by which OpenStack's clients choose where, or as whom, to connect. The many that concern
/// other services, or a client's own habits, are passed over.
const UNSUPPORTED: [&str; 13] = [
    "profile",
    "cloud",
    "endpoint",
    "endpoint_override",
    "endpoint_type",
    "valid_interfaces",
    "region_name",
    "service_name",
    "service_type",
    "token",
    "password",
    "username",
    "system_scope",
];
const UNSUPPORTED_PREFIXES: [&str; 10] = [
    "compute_",
    "auth_",
    "user_",
    "project_",
    "tenant_",
    "domain_",
    "default_domain",
    "trust_",
    "application_credential_",
    "identity_endpoint",
];
const HARMLESS: [&str; 3] = ["compute_api_version", "compute_default_microversion", "allow_reauth"];

/// Every key of `auth` bears on the login, so any other than those that are read is refused.
pub fn unsupported_key(
    beside_auth: &BTreeMap<String, Value>,
    in_auth: &BTreeMap<String, Value>,
) -> Option<String> {
    // Python's client takes `-` for `_`.
    let matters = |key: &str, value| is_given(value) && !HARMLESS.contains(&&*key.replace('-', "_"));
    let redirects = |key: &str| {
        UNSUPPORTED.contains(&key) || UNSUPPORTED_PREFIXES.iter().any(|prefix| key.starts_with(prefix))
    };
    let beside =
        beside_auth.iter().find(|(key, value)| matters(key, value) && redirects(&key.replace('-', "_")));
    let within = in_auth.iter().find(|(key, value)| matters(key, value));
    let key = beside.map(|(key, _)| key.clone()).or(within.map(|(key, _)| format!("auth.{key}")))?;
    Some(key.escape_debug().to_string())
}

pub fn is_given(value: &Value) -> bool {
    !value.is_null() && value != "" && *value != json!({})
}
