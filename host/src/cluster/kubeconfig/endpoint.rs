use anyhow::Result;
use http::{HeaderMap, HeaderName, HeaderValue};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use rustls::pki_types::ServerName;
use url::Url;

use super::{Cluster, Login, User};
use crate::util::proxy::{self, Proxies};

const IN_HEADER_NAME: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

/// One API server, and how to reach it.
pub struct Endpoint {
    /// With any path prefix, and no credentials.
    pub server: Url,
    pub tls_name: Option<ServerName<'static>>,
    pub skips_verification: bool,
    pub proxy: Option<Url>,
    pub impersonation: HeaderMap,
    pub namespace: String,
    /// Whether the user's credentials are kept back, because the connection is not encrypted.
    pub withholds_login: bool,
    pub login: Login,
}

impl Endpoint {
    pub fn new(cluster: Cluster, mut user: User, namespace: &str, proxies: &Proxies) -> Result<Self> {
        let (place, text) = (&cluster.place, cluster.server.trim());
        let has_scheme = text.contains("://");
        let server = Url::parse(&if has_scheme { text.into() } else { format!("http://{text}") }).ok();
        let is_whole =
            |url: &Url| ["http", "https"].contains(&url.scheme()) && (has_scheme || url.path() == "/");
        let mut server = server
            .filter(is_whole)
            .ok_or_else(|| place.fault("server", "it must be a URL such as https://HOST:PORT"))?;
        let impersonation = impersonation(&user)?;
        // kubectl sends none over plain HTTP. Where that is spelt out and goes nowhere, or was granted, they can do no harm.
        let stays_here = proxy::is_loopback(&server) && cluster.proxy_url.trim().is_empty();
        let is_harmless = has_scheme && (stays_here || place.section.is_empty());
        let is_exposed = server.scheme() == "http" && !is_harmless;
        if is_exposed {
            user = User::default();
        }
        let withholds_login = is_exposed && server.username().is_empty();
        if !server.username().is_empty() {
            let [username, password] = [server.username(), server.password().unwrap_or_default()]
                .map(|part| percent_decode_str(part).decode_utf8_lossy().into_owned());
            user = User { username, password, token: String::new(), token_file: String::new(), ..user };
        }
        server.set_username("").and(server.set_password(None)).expect("it has a host");
        server.set_query(None);
        server.set_fragment(None);
        let proxy = match cluster.proxy_url.trim() {
            "" => proxies.choose(&server)?,
            url => Some(
                proxy::parse(url)
                    .ok_or_else(|| place.fault("proxy-url", "it must be an http, https or socks5 URL"))?,
            ),
        };
        let tls_name = Some(cluster.tls_server_name.trim().to_owned()).filter(|name| !name.is_empty());
        let tls_name = tls_name.map(ServerName::try_from).transpose();
        let tls_name = tls_name
            .map_err(|_| place.fault("tls-server-name", "it is neither a host name nor an address"))?;
        Ok(Self {
            server,
            tls_name,
            skips_verification: cluster.insecure_skip_tls_verify,
            proxy,
            impersonation,
            namespace: if namespace.is_empty() { "default" } else { namespace }.into(),
            withholds_login,
            login: Login::new(cluster, user)?,
        })
    }
}

fn impersonation(user: &User) -> Result<HeaderMap> {
    let extra = user.as_user_extra.iter().flat_map(|(name, values)| {
        values.iter().map(move |value| {
            ("as-user-extra", format!("extra-{}", utf8_percent_encode(name, IN_HEADER_NAME)), value)
        })
    });
    let single = [("as", "user".into(), &user.r#as), ("as-uid", "uid".into(), &user.as_uid)];
    let groups = user.as_groups.iter().map(|group| ("as-groups", "group".into(), group));
    let mut headers = HeaderMap::new();
    for (field, name, value) in
        single.into_iter().filter(|(.., value)| !value.is_empty()).chain(groups).chain(extra)
    {
        if user.r#as.is_empty() {
            return Err(user.place.fault(field, "it needs `as` too"));
        }
        let header = HeaderName::try_from(format!("impersonate-{name}"))
            .ok()
            .zip(HeaderValue::from_bytes(value.as_bytes()).ok());
        let (name, value) =
            header.ok_or_else(|| user.place.fault(field, "it cannot stand in an HTTP header"))?;
        headers.try_append(name, value).map_err(|why| user.place.fault(field, why))?;
    }
    Ok(headers)
}
