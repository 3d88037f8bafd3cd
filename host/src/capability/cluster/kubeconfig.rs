//! Reads a kubeconfig that a stranger may have written. Only the server, an inline CA and inline credentials
//! are used; anything that would run a program, read a file or reroute the connection is refused.

use base64::{Engine, prelude::BASE64_STANDARD};
use kube::config::{AuthInfo, Config};
use percent_encoding::percent_decode_str;
use rustls::pki_types::{CertificateDer, pem::PemObject};
use serde_json::Value;
use url::Url;

use crate::util::yaml;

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
    #[error("its CA is not PEM in base64")]
    Authority,
}

pub fn parse(text: &str) -> Result<(Url, Config), KubeconfigError> {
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
    let mut config = Config::new(server.as_str().parse().map_err(|_| KubeconfigError::Server)?);
    config.accept_invalid_certs = cluster["insecure-skip-tls-verify"] == true;
    config.root_cert = text(cluster, "certificate-authority-data")
        .map(|data| certificates(&data).ok_or(KubeconfigError::Authority))
        .transpose()?;
    config.auth_info = AuthInfo {
        token: text(user, "token").map(Into::into),
        username: text(user, "username"),
        password: text(user, "password").map(Into::into),
        client_certificate_data: text(user, "client-certificate-data"),
        client_key_data: text(user, "client-key-data").map(Into::into),
        ..AuthInfo::default()
    };
    Ok((server, config))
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

fn certificates(base64: &str) -> Option<Vec<Vec<u8>>> {
    let pem = BASE64_STANDARD.decode(base64.split_whitespace().collect::<String>()).ok()?;
    let certificates =
        CertificateDer::pem_slice_iter(&pem).map(|certificate| Some(certificate.ok()?.to_vec()));
    certificates.collect::<Option<Vec<_>>>().filter(|certificates| !certificates.is_empty())
}
