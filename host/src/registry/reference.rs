use std::{fmt, str::FromStr};

use url::Url;

use super::{Failure, is_digest, printable};

/// Tells a reference from a file on the command line.
pub const SCHEME: &str = "oci://";

const HUB: &str = "docker.io";
const HUB_HOST: &str = "index.docker.io";

/// `REGISTRY/REPOSITORY` with a tag, a digest or both. With neither, the tag is `latest`.
///
/// It takes what crane does, which is more than the OCI grammar.
#[derive(Debug, Clone, PartialEq)]
pub struct Reference {
    registry: String,
    repository: String,
    tag: Option<String>,
    digest: Option<String>,
}

impl Reference {
    /// As users write it, which for Docker Hub is not where requests go.
    pub fn registry(&self) -> &str {
        &self.registry
    }

    pub(super) fn host(&self) -> &str {
        if self.is_on_hub() { HUB_HOST } else { &self.registry }
    }

    pub(super) fn is_on_hub(&self) -> bool {
        self.registry == HUB
    }

    pub fn repository(&self) -> &str {
        &self.repository
    }

    /// What a policy's patterns are matched against.
    pub fn name(&self) -> String {
        format!("{}/{}", self.registry, self.repository)
    }

    pub fn digest(&self) -> Option<&str> {
        self.digest.as_deref()
    }

    pub(super) fn tag(&self) -> &str {
        self.tag.as_deref().unwrap_or("latest")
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
        // Code is never fetched from a registry that was only implied.
        let named =
            bare.split_once('/').filter(|(first, _)| first.contains(['.', ':']) || *first == "localhost");
        let (registry, rest) = named.ok_or_else(|| invalid("it names no registry"))?;
        let (rest, digest) = rest.split_once('@').map_or((rest, None), |(rest, digest)| (rest, Some(digest)));
        let (repository, tag) = rest.split_once(':').map_or((rest, None), |(name, tag)| (name, Some(tag)));
        // A URL would resolve `..`, and so lead to another repository than the one that a policy matched.
        let is_word = |word: &str, longest| {
            let is_plain = word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte));
            is_plain && word.len() <= longest && !["", ".", ".."].contains(&word)
        };
        let is_host = registry.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.:[]".contains(&byte));
        if !bare.is_ascii() {
            return Err(invalid("it is not ASCII"));
        }
        if !is_host || registry.ends_with(':') || Url::parse(&format!("https://{registry}")).is_err() {
            return Err(invalid("its registry is not a host with an optional port"));
        }
        if repository.len() > 255
            || repository.contains(char::is_uppercase)
            || !repository.split('/').all(|part| is_word(part, 255))
        {
            return Err(invalid("its repository is not a path of lower-case letters, digits and -_."));
        }
        if tag.is_some_and(|tag| !is_word(tag, 128)) {
            return Err(invalid("its tag is not up to 128 letters, digits and -_."));
        }
        if digest.is_some_and(|digest| !is_digest(digest)) {
            return Err(invalid("its digest is not SHA-256 in lower case"));
        }
        let registry = if registry == HUB_HOST { HUB } else { registry };
        let library = if registry == HUB && !repository.contains('/') { "library/" } else { "" };
        Ok(Self {
            registry: registry.into(),
            repository: format!("{library}{repository}"),
            tag: tag.or(digest.is_none().then_some("latest")).map(Into::into),
            digest: digest.map(Into::into),
        })
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name())?;
        self.tag.iter().try_for_each(|tag| write!(f, ":{tag}"))?;
        self.digest.iter().try_for_each(|digest| write!(f, "@{digest}"))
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
