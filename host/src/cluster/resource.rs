use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::model::{CallError, Code, Key, Kind, rules};

const SEGMENT: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b':');

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Resource {
    pub kind: Kind,
    pub plural: String,
    pub namespaced: bool,
    pub has_status: bool,
}

impl Resource {
    /// The key with its namespace dropped if this kind has none.
    pub fn key(&self, namespace: &str, name: &str) -> Key {
        Key::new(if self.namespaced { namespace } else { "" }, name)
    }

    /// Empty parts are left out.
    pub fn path(&self, namespace: &str, name: &str, subresource: &str) -> String {
        let scope = if namespace.is_empty() { "" } else { "namespaces" };
        let parts =
            [scope, namespace, &self.plural, name, subresource].into_iter().filter(|part| !part.is_empty());
        let mut path = root(&self.kind);
        path.extend(parts.flat_map(|part| ["/"].into_iter().chain(utf8_percent_encode(part, SEGMENT))));
        path
    }

    pub fn not_found(&self, name: &str) -> CallError {
        Code::NotFound.because(format!("{self} {name:?} not found"))
    }
}

impl std::fmt::Display for Resource {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&rules::resource_name(self.kind.group(), &self.plural))
    }
}

/// The path of the kind's group version.
pub fn root(kind: &Kind) -> String {
    format!("/{}/{}", if kind.group().is_empty() { "api" } else { "apis" }, kind.api_version)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_change_the_request() {
        let kind = Kind::new("v1", "A");
        let resource = Resource { kind, plural: "as".into(), namespaced: false, has_status: false };
        assert_eq!(
            resource.path("", "a:b?watch=1#c\\ é\n", ""),
            "/api/v1/as/a:b%3Fwatch%3D1%23c%5C%20%C3%A9%0A"
        );
    }
}
