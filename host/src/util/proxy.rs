//! Which proxy a request goes through, by the rules of Go programs such as kubectl and crane. The libraries differ from
//! those on loopback, on ports and on leading dots.

use std::net::IpAddr;

use ipnet::IpNet;
use url::{Host, Url};

#[derive(Clone, Default)]
pub struct Proxies {
    http: Choice,
    https: Choice,
    all: Choice,
    exceptions: String,
}

/// A variable that is unusable is an error only for a request that would use it.
type Choice = Option<Result<Url, InvalidProxy>>;

/// Never quotes the URL, which may hold a password.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{0} is not an http, https or socks5 URL")]
pub struct InvalidProxy(String);

impl Proxies {
    pub fn from_environment() -> Self {
        Self::of(|name| std::env::var(name).ok())
    }

    fn of(variable: impl Fn(&str) -> Option<String>) -> Self {
        let first = |name: &str| {
            let names = [name.to_owned(), name.to_lowercase()].into_iter();
            names.filter_map(|name| variable(&name)).find(|value| !value.trim().is_empty())
        };
        let proxy = |name: &str| {
            let with_scheme =
                |text: String| if text.contains("://") { text } else { format!("http://{}", text.trim()) };
            first(name).map(|text| parse(&with_scheme(text)).ok_or_else(|| InvalidProxy(name.into())))
        };
        let exceptions = first("NO_PROXY").unwrap_or_default().to_lowercase();
        Self { http: proxy("HTTP_PROXY"), https: proxy("HTTPS_PROXY"), all: proxy("ALL_PROXY"), exceptions }
    }

    /// Falls back on `ALL_PROXY`, which Go does not.
    pub fn or_all(self) -> Self {
        Self { http: self.http.or(self.all.clone()), https: self.https.or(self.all.clone()), ..self }
    }

    pub fn choose(&self, url: &Url) -> Result<Option<Url>, InvalidProxy> {
        let is_excepted = is_loopback(url) || self.exceptions.split(',').any(|item| covers(item.trim(), url));
        if url.scheme() == "https" { &self.https } else { &self.http }
            .clone()
            .filter(|_| !is_excepted)
            .transpose()
    }

    /// For reqwest, which takes no error. So each URL has to pass [`Self::choose`] first.
    pub fn into_rule(self) -> reqwest::Proxy {
        reqwest::Proxy::custom(move |url| self.choose(url).ok().flatten())
    }
}

/// A SOCKS proxy resolves names itself, however it is spelt.
pub fn parse(text: &str) -> Option<Url> {
    let mut url = Url::parse(text).ok().filter(Url::has_host)?;
    if ["socks5", "socks5h"].contains(&url.scheme()) {
        url.set_scheme("socks5h").and(url.set_port(url.port().or(Some(1080)))).ok()?;
    }
    ["http", "https", "socks5h"].contains(&url.scheme()).then_some(url)
}

pub fn is_loopback(url: &Url) -> bool {
    url.host_str() == Some("localhost") || address(url).is_some_and(|own| own.to_canonical().is_loopback())
}

fn address(url: &Url) -> Option<IpAddr> {
    match url.host()? {
        Host::Ipv4(own) => Some(own.into()),
        Host::Ipv6(own) => Some(own.into()),
        Host::Domain(_) => None,
    }
}

/// Whether one item of `NO_PROXY` does.
fn covers(item: &str, url: &Url) -> bool {
    if let Ok(network) = item.parse::<IpNet>() {
        return address(url).is_some_and(|own| network.contains(&own));
    }
    let with_port = item.rsplit_once(':').filter(|_| item.parse::<IpAddr>().is_err());
    let (name, port) = with_port.and_then(|(name, port)| Some((name, port.parse::<u16>().ok()?))).unzip();
    let (name, host) = (name.unwrap_or(item), url.host_str().unwrap_or_default());
    let is_named = match (
        name.trim_matches(['[', ']']).parse::<IpAddr>(),
        name.trim_start_matches('*').strip_prefix('.'),
    ) {
        (Ok(named), _) => address(url) == Some(named),
        _ if address(url).is_some() => false,
        (_, Some(parent)) => host.ends_with(&format!(".{parent}")),
        (_, None) => host == name || (!name.is_empty() && host.ends_with(&format!(".{name}"))),
    };
    item == "*" || (is_named && port.is_none_or(|port| Some(port) == url.port_or_known_default()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(variables: &[(&str, &str)], url: &str) -> Option<String> {
        let variable =
            |name: &str| variables.iter().find(|(own, _)| *own == name).map(|(_, value)| value.to_string());
        Proxies::of(variable).choose(&url.parse().unwrap()).unwrap().map(Into::into)
    }

    #[test]
    fn the_scheme_picks_the_variable_and_loopback_is_never_proxied() {
        let variables =
            [("HTTPS_PROXY", ""), ("https_proxy", "secure:3128"), ("HTTP_PROXY", "socks5://plain")];
        assert_eq!(chosen(&variables, "https://a.example").unwrap(), "http://secure:3128/");
        assert_eq!(chosen(&variables, "http://a.example").unwrap(), "socks5h://plain:1080");
        for url in ["https://localhost:1", "https://127.0.0.2", "http://[::1]:1"] {
            assert_eq!(chosen(&variables, url), None);
        }
        assert!(
            Proxies::of(|_| Some("ftp://me:secret@a".into()))
                .choose(&"https://b".parse().unwrap())
                .is_err_and(|why| !why.to_string().contains("secret"))
        );
        let (all, url) =
            (Proxies::of(|name| (name == "all_proxy").then(|| "p".into())), "https://b".parse().unwrap());
        assert!(all.choose(&url).unwrap().is_none() && all.or_all().choose(&url).unwrap().is_some());
    }

    #[test]
    fn each_form_of_exception_covers_what_it_does_in_go() {
        for (exceptions, direct, proxied) in [
            ("A.example, ,", "a.example b.a.example", "ba.example example"),
            (".a.example", "b.a.example", "a.example"),
            ("*.a.example", "b.a.example", "a.example"),
            ("a.example:6443", "a.example:6443", "a.example"),
            ("192.0.2.0/24,2001:db8::1", "192.0.2.7:1 [2001:db8::1]", "198.51.100.7 a.example"),
            ("192.0.2.1:443,[2001:db8::1]:1", "192.0.2.1 [2001:db8::1]:1", "192.0.2.1:1 [2001:db8::1]"),
            ("b.example,*", "a.example 192.0.2.1", ""),
        ] {
            for (hosts, is_proxied) in [(direct, false), (proxied, true)] {
                for host in hosts.split_whitespace() {
                    let proxy =
                        chosen(&[("HTTPS_PROXY", "p"), ("no_proxy", exceptions)], &format!("https://{host}"));
                    assert_eq!(proxy.is_some(), is_proxied, "{host} with {exceptions}");
                }
            }
        }
    }
}
