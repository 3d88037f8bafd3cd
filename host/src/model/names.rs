//! What may stand in a request's path. Checked before any request is made.

use super::Kind;
use crate::util::text::shorten;

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("{text:?} is not valid as {wanted}")]
pub struct InvalidName {
    text: String,
    wanted: &'static str,
}

/// Kubernetes sets no limit on some kinds' names.
const LONGEST_NAME: usize = 2048;

/// The server's own rule for any kind. The rest is escaped in a path, and the server has the last word.
pub fn check_name(name: &str) -> Result<(), InvalidName> {
    let valid = !matches!(name, "" | "." | "..") && name.len() <= LONGEST_NAME && !name.contains(['/', '%']);
    require(valid, name, "an object name")
}

pub fn check_namespace(namespace: &str) -> Result<(), InvalidName> {
    require(is_label(namespace), namespace, "a namespace name")
}

pub fn check_plugin_name(name: &str) -> Result<(), InvalidName> {
    let wanted = "a plugin name: use at most 63 lower-case letters, digits, '-' and '.'";
    require(name.len() <= 63 && is_subdomain(name), name, wanted)
}

/// Of a controller or a computed index.
pub fn check_identifier(name: &str, wanted: &'static str) -> Result<(), InvalidName> {
    require((1..=253).contains(&name.len()) && name.bytes().all(|byte| byte.is_ascii_graphic()), name, wanted)
}

pub fn check_subresource(name: &str) -> Result<(), InvalidName> {
    require(is_label(name), name, "a subresource")
}

pub fn check_kind(kind: &Kind) -> Result<(), InvalidName> {
    let group_is_valid = !kind.api_version.contains('/') || is_subdomain(kind.group());
    require(group_is_valid && is_label(kind.version()), &kind.api_version, "an apiVersion")?;
    require(is_label(&kind.kind.to_ascii_lowercase()), &kind.kind, "a kind")
}

pub(super) fn is_label(text: &str) -> bool {
    let allowed = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-';
    (1..=63).contains(&text.len())
        && text.bytes().all(allowed)
        && !text.starts_with('-')
        && !text.ends_with('-')
}

pub(super) fn is_subdomain(text: &str) -> bool {
    text.len() <= 253 && text.split('.').all(is_label)
}

fn require(valid: bool, text: &str, wanted: &'static str) -> Result<(), InvalidName> {
    if valid { Ok(()) } else { Err(InvalidName { text: shorten(text, 80), wanted }) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_that_would_change_the_request_are_refused() {
        for name in ["", ".", "..", "a/b", "a%2Fb"] {
            assert!(check_name(name).is_err(), "{name:?}");
        }
        assert_eq!(check_name("system:controller:a.b"), Ok(()));
        for api_version in ["", "/v1", "a/b/c", "../v1", "apps/v1?x"] {
            assert!(check_kind(&Kind::new(api_version, "Pod")).is_err(), "{api_version:?}");
        }
    }
}
