//! Pulls from another place than a reference names. Policies and status go on using the name as written.

use std::str::FromStr;

use super::{Failure, Reference, printable};

#[derive(Debug, Clone)]
pub struct Mirror {
    /// `None` for every registry that has no mirror of its own.
    registry: Option<String>,
    /// `HOST[:PORT][/PREFIX]`
    place: String,
}

impl FromStr for Mirror {
    type Err = Failure;

    fn from_str(text: &str) -> Result<Self, Failure> {
        let invalid = || {
            let form =
                "REGISTRY=HOST[:PORT][/PREFIX], such as ghcr.io=mirror.example/ghcr, with * for any registry";
            Failure::Invalid(format!("{:?} is not a mirror. Write {form}", printable(text)))
        };
        let (registry, place) = text.split_once('=').ok_or_else(invalid)?;
        let (registry, place) = (registry.trim(), place.trim().trim_end_matches('/'));
        let below = |place: &str| format!("{place}/a/b").parse::<Reference>().map_err(|_| invalid());
        if registry.contains('/') || place.contains("://") {
            return Err(invalid());
        }
        below(place)?;
        let registry = (registry != "*").then(|| below(registry)).transpose()?;
        Ok(Self { registry: registry.map(|named| named.registry().into()), place: place.into() })
    }
}

/// Where to pull it from.
pub fn locate(mirrors: &[Mirror], reference: &Reference) -> Result<Reference, Failure> {
    let is_own = |mirror: &&Mirror| {
        mirror.registry.as_ref().is_some_and(|own| own.eq_ignore_ascii_case(reference.registry()))
    };
    let mirror =
        mirrors.iter().find(is_own).or_else(|| mirrors.iter().find(|mirror| mirror.registry.is_none()));
    // A reference to the mirror itself would get its prefix twice.
    match mirror.filter(|mirror| !reference.name().starts_with(&format!("{}/", mirror.place))) {
        Some(Mirror { place, .. }) => format!("{place}/{}", reference.repository()).parse(),
        None => Ok(reference.clone()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_registrys_own_mirror_comes_before_the_one_for_all() {
        let mirrors =
            ["*=m.example/all/", " index.docker.io = m.example:5000"].map(|text| text.parse().unwrap());
        let place = |text: &str| locate(&mirrors, &text.parse().unwrap()).unwrap().name();
        assert_eq!(place("docker.io/nginx:1"), "m.example:5000/library/nginx");
        assert_eq!(place("ghcr.io/acme/site:1"), "m.example/all/acme/site");
        assert_eq!(place("m.example/all/acme/site:1"), "m.example/all/acme/site");
        for text in [
            "m.example",
            "ghcr.io=https://m.example",
            "ghcr.io/acme=m.example",
            "ghcr.io=",
            "a.io=m.example/a?b",
        ] {
            assert!(text.parse::<Mirror>().is_err(), "{text}");
        }
    }
}
