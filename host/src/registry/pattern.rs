//! A TrustPolicy's patterns.

use wildmatch::WildMatchPattern;

use super::Reference;

/// Only `*` is special, since a `?` is at home in a URI.
pub type Pattern = WildMatchPattern<'*', '\0'>;

/// What a `*` may have to stand for, in a host, a port or a repository.
const FILLERS: [&str; 5] = ["1", "", "/1", "1/1", ".a/1"];
const MOST_VARIED: u32 = 4;

/// Whether any plugin could have a name that an entry of `spec.match` matches.
pub fn can_match(pattern: &str) -> bool {
    let (start, has_star) = pattern.split_once('*').map_or((pattern, false), |(start, _)| (start, true));
    if (has_star && "file:".starts_with(start))
        || start.strip_prefix("file:").is_some_and(|name| !name.is_empty())
    {
        return !start.starts_with("file:./") && !start.starts_with("file://");
    }
    let stars = (pattern.matches('*').count() as u32).min(MOST_VARIED);
    (0..FILLERS.len().pow(stars)).any(|mut choice| {
        let fill = |name: String, part: &str| {
            let filler = FILLERS[choice % FILLERS.len()];
            choice /= FILLERS.len();
            name + filler + part
        };
        let name = pattern.split('*').skip(1).fold(start.to_owned(), fill);
        name.parse::<Reference>().is_ok_and(|reference| reference.name() == name)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_that_no_name_could_fit_is_told_from_one_that_is_only_unusual() {
        let fine = "* f* file:* file:a.wasm g* ghcr.io* ghcr.* ghcr.io/acme/* r.io:* r*.io* 10.*.*.*:*/*/* docker.io/library/x";
        fine.split(' ').for_each(|pattern| assert!(can_match(pattern), "{pattern}"));
        let vain = "oci://ghcr.io/* https://ghcr.io/* ghcr.io ghcr.io/acme/ ghcr.io/a:v1 ghcr.io/*:v1 ghcr.io/Acme/* acme/* \
            docker.io/nginx index.docker.io/a/* file: file:./a.wasm a.wasm";
        vain.split(' ')
            .chain(["", "ghcr.io/acme/* "])
            .for_each(|pattern| assert!(!can_match(pattern), "{pattern}"));
    }
}
