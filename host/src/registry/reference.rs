use std::{fmt, str::FromStr};

use super::{Failure, is_digest, printable};

/// Tells a reference from a file on the command line.
pub const SCHEME: &str = "oci://";

/// `REGISTRY/REPOSITORY` with a tag, a digest or both. With neither, the tag is `latest`.
#[derive(Debug, Clone, PartialEq)]
pub struct Reference(oci_spec::distribution::Reference);

impl Reference {
    /// As users write it, which for Docker Hub is not where requests go.
    pub fn registry(&self) -> &str {
        self.0.registry()
    }

    pub(super) fn host(&self) -> &str {
        self.0.resolve_registry()
    }

    pub fn repository(&self) -> &str {
        self.0.repository()
    }

    /// What a policy's patterns are matched against.
    pub fn name(&self) -> String {
        format!("{}/{}", self.registry(), self.repository())
    }

    pub fn digest(&self) -> Option<&str> {
        self.0.digest()
    }

    pub(super) fn tag(&self) -> &str {
        self.0.tag().unwrap_or("latest")
    }
}

impl FromStr for Reference {
    type Err = Failure;

    fn from_str(text: &str) -> Result<Self, Failure> {
        let invalid = |why: &str| {
            let form = "REGISTRY/REPOSITORY:TAG or REGISTRY/REPOSITORY@sha256:HEX, with the repository in lower case";
            Failure::Invalid(format!("{:?} is not an OCI reference: {why}. Write {form}", printable(text)))
        };
        let bare = text.strip_prefix(SCHEME).unwrap_or(text);
        let parsed =
            bare.parse::<oci_spec::distribution::Reference>().map_err(|error| invalid(&error.to_string()))?;
        // Code is never fetched from a registry that was only implied.
        if !bare.split_once('/').is_some_and(|(first, _)| first.contains(['.', ':']) || first == "localhost")
        {
            return Err(invalid("it names no registry"));
        }
        if !bare.is_ascii() {
            return Err(invalid("it is not ASCII"));
        }
        if parsed.digest().is_some_and(|digest| !is_digest(digest)) {
            return Err(invalid("its digest is not SHA-256 in lower case"));
        }
        Ok(Self(parsed))
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_name_leaves_out_the_scheme_the_tag_and_the_digest() {
        let digest = crate::registry::digest(b"");
        for text in
            ["oci://r.example:5000/a/b:1", "r.example:5000/a/b", &format!("r.example:5000/a/b:1@{digest}")]
        {
            assert_eq!(text.parse::<Reference>().unwrap().name(), "r.example:5000/a/b");
        }
    }

    #[test]
    fn references_that_imply_a_registry_or_would_change_the_request_are_refused() {
        let texts = ["", "plugin.wasm", "acme/a:1", "r.example/a/../b", "r.example/a?x", "r.example/A"];
        for text in
            texts.into_iter().chain(["https://r.example/a", "me@r.example/a", "r.example/a@sha256:12"])
        {
            assert!(text.parse::<Reference>().is_err(), "{text:?}");
        }
    }
}
