//! Picks a pull Secret's logins as the kubelet does. It never runs a helper.

use wildmatch::WildMatch;

use super::{
    entries::{self, ConfigError, member, split},
    login::Login,
};
use crate::registry::Reference;

/// The most that are tried, since each takes requests.
const MOST: usize = 16;

/// `is_wrapped` for a `.dockerconfigjson`, whose entries are under `auths`.
pub fn from_pull_secret(
    config: Vec<u8>,
    is_wrapped: bool,
    reference: &Reference,
) -> Result<Vec<Login>, ConfigError> {
    let config = entries::parse(config)?;
    let all = if is_wrapped { member(&config, "auths") } else { &config };
    let mut matching: Vec<_> =
        all.as_object().into_iter().flatten().filter(|(key, _)| matches(key, reference)).collect();
    // A longer path comes first, and a wildcard last.
    matching.sort_by_key(|(key, _)| std::cmp::Reverse(split(key)));
    let mut found = Vec::new();
    for (key, entry) in matching.into_iter().take(MOST) {
        // The password first, which is all that the kubelet would use.
        found.extend(entries::logins(key, entry)?.into_iter().rev());
    }
    Ok(found)
}

/// Each part of the host is a pattern, the port must be the same, and the path is a prefix of the repository's name.
fn matches(key: &str, reference: &Reference) -> bool {
    let (host, path) = split(key);
    let fits = |registry| {
        let [(pattern, port), (name, own_port)] = [host, registry].map(split_port);
        let [patterns, parts] = [pattern, name].map(|host| host.split('.').collect::<Vec<_>>());
        port == own_port
            && patterns.len() == parts.len()
            && patterns.iter().zip(parts).all(|(own, part)| WildMatch::new(own).matches(part))
    };
    let is_hub = reference.is_on_hub() && ["index.docker.io", "registry-1.docker.io"].contains(&host);
    (is_hub || fits(reference.registry())) && reference.repository().starts_with(path)
}

fn split_port(host: &str) -> (&str, &str) {
    host.rsplit_once(':').filter(|(_, port)| !port.ends_with(']')).unwrap_or((host, ""))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn a_key_matches_what_it_does_for_the_kubelet() {
        for (key, matched, unmatched) in [
            ("r.io", "r.io/a", "r.io:443/a a.r.io/a"),
            ("https://r.io/v1/", "r.io/a", "s.io/a"),
            ("r.io/", "r.io/a", "r.io:5000/a"),
            (
                "http://r.io:5000/v2/team",
                "r.io:5000/team/a r.io:5000/team2/a",
                "r.io:5000/other/a r.io/team/a",
            ),
            ("r.io/team/", "r.io/team/a", "r.io/team2/a"),
            ("*.r.io", "a.r.io/a", "r.io/a a.b.r.io/a a.r.io:1/a"),
            ("app*.*.io:1", "app1.r.io:1/a", "web.r.io:1/a app1.r.io/a"),
            ("[::1]:5000", "[::1]:5000/a", "[::1]/a"),
            ("https://index.docker.io/v1/", "docker.io/a index.docker.io/a/b", "r.io/a"),
            ("docker.io/library", "docker.io/a", "docker.io/team/a"),
        ] {
            for (names, expected) in [(matched, true), (unmatched, false)] {
                for name in names.split(' ') {
                    assert_eq!(matches(key, &name.parse().unwrap()), expected, "{key} for {name}");
                }
            }
        }
    }

    #[test]
    fn the_narrowest_key_is_tried_first_and_a_wildcard_last() {
        let keys = ["https://r.io/team/a", "r.io/team", "r.io", "*.io"];
        let config: Value =
            keys.iter().map(|key| (*key, json!({"username": "u", "password": key}))).collect();
        let found =
            from_pull_secret(config.to_string().into(), false, &"r.io/team/a".parse().unwrap()).unwrap();
        assert!(found == keys.map(|key| entries::password(format!("u:{key}").as_bytes()).unwrap()));
    }
}
