use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use url::Url;

use crate::model::{names, source::Reference, webhook::ReviewType};

/// Where the API server finds the host's webhook listener.
#[derive(Debug, Clone)]
pub enum Address {
    Url(Url),
    Service(Reference, u16),
}

impl Address {
    pub fn url(text: &str) -> Result<Self> {
        let is_plain = |url: &Url| {
            url.scheme() == "https" && *url.as_str() == format!("{}/", url.origin().ascii_serialization())
        };
        Url::parse(text)
            .ok()
            .filter(is_plain)
            .map(Self::Url)
            .context("write it as https://HOST:PORT, with no path")
    }

    pub fn service(text: &str) -> Result<Self> {
        let (service, port) = text.split_once(':').unwrap_or((text, "443"));
        let ((namespace, name), port) = service
            .split_once('/')
            .zip(port.parse().ok())
            .context("write it as NAMESPACE/NAME or NAMESPACE/NAME:PORT")?;
        names::check_namespace(namespace)?;
        ensure!(
            port > 0 && names::check_namespace(name).is_ok(),
            "{text:?} is not a Service's name and port"
        );
        Ok(Self::Service(Reference { namespace: namespace.into(), name: name.into() }, port))
    }

    /// What the API server wants to see in the certificate.
    pub fn server_name(&self) -> String {
        match self {
            Self::Url(url) => url.host_str().unwrap_or_default().trim_matches(['[', ']']).into(),
            Self::Service(Reference { namespace, name }, _) => format!("{name}.{namespace}.svc"),
        }
    }

    /// As the server stores it. `bundle` is in base64.
    pub(super) fn client_config(
        &self,
        r#type: ReviewType,
        plugin: &str,
        name: &str,
        bundle: Option<&str>,
    ) -> Value {
        let path = format!("{}/{plugin}/{name}", r#type.as_str());
        let mut config = match self {
            Self::Url(url) => json!({"url": format!("{url}{path}")}),
            Self::Service(Reference { namespace, name }, port) => {
                let path = format!("/{path}");
                json!({"service": {"namespace": namespace, "name": name, "port": port, "path": path}})
            }
        };
        if let Some(bundle) = bundle {
            config["caBundle"] = bundle.into();
        }
        config
    }

    /// A CRD's `spec.conversion`.
    pub fn conversion(&self, plugin: &str, crd: &str, bundle: Option<&str>) -> Value {
        let config = self.client_config(ReviewType::Convert, plugin, crd, bundle);
        json!({"strategy": "Webhook", "webhook": {"clientConfig": config, "conversionReviewVersions": ["v1"]}})
    }
}
