use std::{fmt, str::FromStr};

use url::{Host, Url};

/// Where a plugin may connect: `https://api.example.com`, or `https://*.example.com:5000` for every name
/// below that one. Without a port it means the scheme's default.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Origin {
    base: Url,
    subdomains: bool,
}

impl Origin {
    pub fn allows(&self, url: &Url) -> bool {
        let host_fits = match (url.host(), self.base.host()) {
            (Some(Host::Domain(host)), Some(Host::Domain(base))) if self.subdomains => {
                host.strip_suffix(base).is_some_and(|below| below.len() > 1 && below.ends_with('.'))
            }
            (host, base) => !self.subdomains && host == base,
        };
        host_fits && url.scheme() == self.base.scheme() && url.port() == self.base.port()
    }
}

#[derive(Debug, thiserror::Error)]
#[error("{0:?} is not an origin: write it like https://api.example.com or https://*.example.com:5000")]
pub struct InvalidOrigin(String);

impl FromStr for Origin {
    type Err = InvalidOrigin;

    fn from_str(text: &str) -> Result<Self, InvalidOrigin> {
        let subdomains = text.contains("://*.");
        let plain = text.replacen("://*.", "://", 1);
        let is_origin = |url: &Url| {
            matches!(url.scheme(), "http" | "https")
                && *url.as_str() == format!("{}/", url.origin().ascii_serialization())
                && (!subdomains || url.domain().is_some())
                && !plain.contains('*')
        };
        let base = Url::parse(&plain).ok().filter(is_origin).ok_or_else(|| InvalidOrigin(text.into()))?;
        Ok(Self { base, subdomains })
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let separator = if self.subdomains { "://*." } else { "://" };
        f.write_str(&self.base.origin().ascii_serialization().replacen("://", separator, 1))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn allows(origin: &str, url: &str) -> bool {
        origin.parse::<Origin>().unwrap().allows(&url.parse().unwrap())
    }

    #[test]
    fn scheme_host_and_port_must_all_match() {
        assert!(allows("https://a.example", "https://A.example:443/path?q"));
        assert!(allows("https://*.example:5000/", "https://b.a.example:5000"));
        assert!(allows("http://[::1]:80", "http://[0::1]/"));
        for url in [
            "http://a.example",
            "https://a.example:444",
            "https://a.example.other",
            "https://a.example@other",
        ] {
            assert!(!allows("https://a.example", url), "{url}");
        }
        for url in ["https://a.example", "https://xa.example", "https://other/.a.example"] {
            assert!(!allows("https://*.a.example", url), "{url}");
        }
    }

    #[test]
    fn anything_but_an_origin_is_refused() {
        for bad in [
            "a.example",
            "ftp://a",
            "https://*",
            "https://a/path",
            "https://u@a",
            "https://a*.b",
            "http://*.127.0.0.1",
        ] {
            assert!(bad.parse::<Origin>().is_err(), "{bad}");
        }
    }
}
