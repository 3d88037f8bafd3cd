//! Reads a kubeconfig that a stranger may have written. Only the server, an inline CA and inline credentials
//! are used; anything that would run a program, read a file or reroute the connection is refused.

use percent_encoding::percent_decode_str;
use serde_json::Value;
use url::Url;

use crate::{
    cluster::kubeconfig::{Cluster, Endpoint, User},
    util::{proxy::Proxies, yaml},
};

/// Where one address fronts many clusters, `tls-server-name` picks among them.
const REFUSED_IN_CLUSTER: [&str; 3] = ["certificate-authority", "proxy-url", "tls-server-name"];
const REFUSED_IN_USER: [&str; 6] =
    ["exec", "auth-provider", "tokenFile", "client-certificate", "client-key", "as"];

const CREDENTIALS: [&str; 3] = ["token", "username", "password"];

/// Never quotes the text.
#[derive(Debug, thiserror::Error)]
pub enum KubeconfigError {
    #[error("it is not YAML")]
    NotYaml,
    #[error("it has no current context")]
    NoContext,
    #[error("its context names no cluster in it")]
    NoCluster,
    #[error("it uses `{0}`, and only a server, an inline CA and inline credentials are accepted")]
    Refused(&'static str),
    #[error("its `{0}` is not text; put it in quotes")]
    NotText(&'static str),
    #[error("its server is not a URL")]
    Server,
    #[error("its server is a path inside an API, not the root of one")]
    InsideApi,
    #[error("its CA or credentials are malformed: {0}")]
    Unusable(anyhow::Error),
}

pub fn parse(text: &str) -> Result<Endpoint, KubeconfigError> {
    let document = yaml::documents(text)
        .ok()
        .and_then(|documents| documents.into_iter().next())
        .ok_or(KubeconfigError::NotYaml)?;
    let context =
        named(&document, "context", &document["current-context"]).ok_or(KubeconfigError::NoContext)?;
    let cluster = named(&document, "cluster", &context["cluster"]).ok_or(KubeconfigError::NoCluster)?;
    let user = named(&document, "user", &context["user"]).unwrap_or(&Value::Null);
    let refused = REFUSED_IN_CLUSTER
        .map(|field| (cluster, field))
        .into_iter()
        .chain(REFUSED_IN_USER.map(|field| (user, field)));
    for (section, field) in refused {
        if !section[field].is_null() && section[field] != "" {
            return Err(KubeconfigError::Refused(field));
        }
    }

    if let Some(field) = CREDENTIALS.iter().find(|field| !user[field].is_null() && !user[field].is_string()) {
        return Err(KubeconfigError::NotText(field));
    }

    let text = |section: &Value, field: &str| {
        section[field].as_str().filter(|text| !text.is_empty()).map(String::from)
    };
    let server = text(cluster, "server").and_then(|server| Url::parse(&server).ok());
    let server = server
        .filter(|url| url.username().is_empty() && url.password().is_none())
        .ok_or(KubeconfigError::Server)?;
    if leads_into_an_api(&server) {
        return Err(KubeconfigError::InsideApi);
    }
    let field = |section, name| text(section, name).unwrap_or_default();
    let cluster = Cluster {
        server: server.into(),
        insecure_skip_tls_verify: cluster["insecure-skip-tls-verify"] == true,
        certificate_authority_data: field(cluster, "certificate-authority-data"),
        ..Cluster::default()
    };
    let user = User {
        token: field(user, "token"),
        username: field(user, "username"),
        password: field(user, "password"),
        client_certificate_data: field(user, "client-certificate-data"),
        client_key_data: field(user, "client-key-data"),
        ..User::default()
    };
    Endpoint::new(cluster, user, "", &Proxies::default()).map_err(KubeconfigError::Unusable)
}

/// A prefix such as `/clusters/a` is fine. One that ends at a `proxy` subresource would turn every call into
/// a call on that.
fn leads_into_an_api(server: &Url) -> bool {
    let path = percent_decode_str(server.path()).decode_utf8_lossy();
    server.query().is_some() || path.split('/').any(|segment| matches!(segment, "api" | "apis"))
}

fn named<'a>(document: &'a Value, section: &str, name: &Value) -> Option<&'a Value> {
    document[format!("{section}s")]
        .as_array()?
        .iter()
        .find(|entry| entry["name"] == *name)
        .map(|entry| &entry[section])
}
