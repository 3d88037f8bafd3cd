//! The flags of the webhook listener, for `run` and `dev`.

use std::{net::SocketAddr, path::PathBuf, sync::Arc};

use anyhow::{Context, Result, anyhow, bail};
use tokio::net::TcpListener;

use crate::{
    cluster::{Client, Roster},
    model::{names, source::Reference},
    rollout::webhooks::{Address, Authorities, CertificateFiles, Certificates, Endpoint},
    util::units::Span,
};

#[derive(clap::Args)]
#[command(next_help_heading = "Webhooks")]
pub struct WebhookArgs {
    /// Serve plugins' admission and conversion webhooks here, over TLS, and register them
    #[arg(long, env = "PINTLE_WEBHOOK_LISTEN", value_name = "ADDR")]
    pub webhook_listen: Option<SocketAddr>,
    /// Where the API server reaches them, as https://HOST:PORT [default: the address of --webhook-listen]
    #[arg(long, env = "PINTLE_WEBHOOK_URL", value_name = "URL", value_parser = Address::url, requires = "webhook_listen")]
    webhook_url: Option<Address>,
    /// The Service through which it reaches them instead. The default port is 443
    #[arg(long, env = "PINTLE_WEBHOOK_SERVICE", value_name = "NAMESPACE/NAME[:PORT]", value_parser = Address::service, requires = "webhook_listen", conflicts_with = "webhook_url")]
    webhook_service: Option<Address>,
    /// The Secret, beside the Lease, in which the host keeps its certificate authority [default: the Lease's name and -webhook]
    #[arg(long, env = "PINTLE_WEBHOOK_SECRET", value_name = "NAME", requires = "webhook_listen")]
    webhook_secret: Option<String>,
    /// Use tls.crt, tls.key and ca.crt from this directory instead, and follow their changes
    #[arg(
        long,
        env = "PINTLE_WEBHOOK_CERT_DIR",
        value_name = "DIR",
        requires = "webhook_listen",
        conflicts_with = "webhook_secret"
    )]
    webhook_cert_dir: Option<PathBuf>,
    /// For tests, which cannot wait a year.
    #[arg(long, hide = true, default_value = "8760h")]
    webhook_ca_lifetime: Span,
}

impl WebhookArgs {
    /// `None` without --webhook-listen. There is a `roster` with leader election.
    pub async fn open(
        &self,
        client: &Client,
        host_name: &str,
        roster: Option<Arc<Roster>>,
    ) -> Result<Option<(TcpListener, Arc<Endpoint>)>> {
        let Some(listen) = self.webhook_listen else { return Ok(None) };
        let named = self.webhook_url.clone().or(self.webhook_service.clone());
        if named.is_none() && listen.ip().is_unspecified() {
            bail!("the API server cannot connect to {listen}: pass --webhook-url or --webhook-service");
        }
        let listener = TcpListener::bind(listen)
            .await
            .with_context(|| format!("cannot listen on {listen}; choose another --webhook-listen address"))?;
        let local = listener.local_addr()?;
        let address = named.map_or_else(|| Address::url(&format!("https://{local}")), Ok)?;
        let namespace = client.api.namespace.clone();
        let certificates = match &self.webhook_cert_dir {
            Some(directory) => Certificates::follow(CertificateFiles::new(directory))
                .await
                .context("cannot use --webhook-cert-dir")?,
            None => {
                let name = self.webhook_secret.clone().unwrap_or_else(|| format!("{host_name}-webhook"));
                names::check_name(&name).map_err(|why| anyhow!("--webhook-secret: {why}"))?;
                let (secret, lifetime) =
                    (Reference { namespace: namespace.clone(), name }, self.webhook_ca_lifetime.0);
                Certificates::follow(
                    Authorities::open(client, secret, address.server_name(), lifetime).await?,
                )
                .await?
            }
        };
        // On someone's desk, `default` is where they try things out, and the host needs nothing there in order to start.
        let is_in_pod = std::env::var_os("KUBERNETES_SERVICE_HOST").is_some();
        let spared_namespace = (namespace != "default" || roster.is_some() || is_in_pod).then_some(namespace);
        tracing::info!(address = %local, "serving webhooks");
        Ok(Some((listener, Arc::new(Endpoint { address, certificates, roster, spared_namespace }))))
    }
}
