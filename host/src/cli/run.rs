use std::{
    net::{IpAddr, SocketAddr},
    path::PathBuf,
    process::ExitCode,
    time::{Duration, Instant},
};

use anyhow::{Result, anyhow, bail, ensure};
use futures::future::OptionFuture;
use tokio::{
    signal::unix::{SignalKind, signal},
    sync::watch,
};

use super::{
    logging,
    options::{self, ClusterArgs, HostLoaderArgs},
    runtime::block_on,
    traces,
    webhook_options::WebhookArgs,
};
use crate::{
    cluster::{Client, Election, Shards},
    controller::{Archive, PassHooks},
    json::selector::Selector,
    model::{names, sharding::MOST_SHARDS},
    registry,
    rollout::{Fleet, Host, Replica, files, resources},
    serve,
    util::units::{Size, Span},
};

/// Within the 30 seconds that Kubernetes allows a pod by default.
const DRAIN: Duration = Duration::from_secs(25);

#[derive(clap::Args)]
pub struct Args {
    /// Components (files or oci://REF), or YAML with Plugin and TrustPolicy resources; each is swapped when
    /// its file changes. With none, the cluster's Plugin resources are run
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Serve only this namespace; may be repeated [default: all]
    #[arg(long, short, env = "PINTLE_NAMESPACE", value_delimiter = ',', value_parser = options::namespace)]
    namespace: Vec<String>,
    /// Where to serve health, metrics, lookups and explanations
    #[arg(long, env = "PINTLE_LISTEN", value_name = "ADDR", default_value = "127.0.0.1:8080")]
    listen: SocketAddr,
    /// The address at which other replicas reach this one [default: that of --listen, unless it is 0.0.0.0]
    #[arg(long, env = "PINTLE_ADVERTISE_ADDRESS", value_name = "IP")]
    advertise_address: Option<IpAddr>,
    /// Run only the Plugin resources with these labels, so that several hosts can share a cluster
    #[arg(
        long,
        short = 'l',
        env = "PINTLE_SELECTOR",
        value_name = "LABELS",
        default_value = "",
        hide_default_value = true
    )]
    selector: Selector,
    /// Write only while holding a Lease, so that several replicas can run
    #[arg(long, env = "PINTLE_LEADER_ELECT")]
    leader_elect: bool,
    /// The Lease, in the pod's or the context's namespace [default: pintle, and a hash of any --selector]
    #[arg(long, env = "PINTLE_LEASE_NAME", value_name = "NAME")]
    lease_name: Option<String>,
    /// How long a standby waits for a silent leader. The leader stops writing after two thirds of it
    #[arg(long, env = "PINTLE_LEASE_DURATION", value_name = "DURATION", default_value = "15s")]
    lease_duration: Span,
    /// Divide the objects of the Plugins that have spec.sharding into this many shards, which the replicas share
    #[arg(long, env = "PINTLE_SHARDS", value_name = "N", value_parser = clap::value_parser!(u32).range(1..=i64::from(MOST_SHARDS)))]
    shards: Option<u32>,
    /// The level is set with PINTLE_LOG, such as PINTLE_LOG=debug
    #[arg(long, env = "PINTLE_LOG_FORMAT", value_name = "FORMAT", default_value = "text")]
    log_format: logging::Format,
    /// Log each write to a cluster, with the paths of its fields and none of their values
    #[arg(long, env = "PINTLE_LOG_WRITES")]
    log_writes: bool,
    /// For tests, which cannot wait a minute.
    #[arg(long, hide = true, default_value = "1m")]
    review_interval: Span,
    #[command(flatten)]
    cluster: ClusterArgs,
    #[command(flatten)]
    loading: HostLoaderArgs,
    #[command(flatten)]
    webhooks: WebhookArgs,
    #[command(flatten)]
    recording: RecordArgs,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Recording")]
struct RecordArgs {
    /// Keep failing passes in this directory, for `pintle replay`
    #[arg(long, env = "PINTLE_RECORD", value_name = "DIR")]
    record: Option<PathBuf>,
    /// Keep the passes that succeed too
    #[arg(long, env = "PINTLE_RECORD_ALL", requires = "record")]
    record_all: bool,
    /// Keep passes that use Secrets, state, HTTP or other clusters too. Their files then hold credentials
    #[arg(long, env = "PINTLE_RECORD_SENSITIVE", requires = "record")]
    record_sensitive: bool,
    /// Past this size, the oldest recordings are removed
    #[arg(long, env = "PINTLE_RECORD_LIMIT", value_name = "SIZE", default_value = "256Mi")]
    record_limit: Size,
}

impl RecordArgs {
    fn archive(&self) -> Result<Option<Archive>> {
        let open =
            |directory| Archive::open(directory, self.record_limit, self.record_all, self.record_sensitive);
        self.record.as_deref().map(open).transpose()
    }
}

impl Args {
    fn lease_name(&self) -> String {
        self.lease_name.clone().unwrap_or_else(|| match self.selector.is_empty() {
            true => "pintle".into(),
            false => format!(
                "pintle-{}",
                &registry::digest(self.selector.to_string().as_bytes())["sha256:".len()..][..10]
            ),
        })
    }

    fn check_shards(&self) -> Result<()> {
        if self.shards.is_some() {
            ensure!(self.leader_elect, "--shards needs --leader-elect");
            ensure!(
                self.files.is_empty(),
                "--shards needs the cluster's Plugin resources, not files, since the replicas follow their status"
            );
            let longest = Shards::longest_name();
            ensure!(
                self.lease_name().len() <= longest,
                "with --shards, --lease-name may have at most {longest} characters"
            );
        }
        Ok(())
    }

    /// `None` without leader election.
    async fn replica(&self, client: &Client) -> Result<Option<Replica>> {
        if !self.leader_elect {
            return Ok(None);
        }
        let name = self.lease_name();
        names::check_name(&name).map_err(|why| anyhow!("--lease-name: {why}"))?;
        let allowed = Span::seconds(2)..=Span::seconds(3600);
        ensure!(allowed.contains(&self.lease_duration), "--lease-duration must be between 2s and 1h");
        let mut election = Election::new(client, &name, self.lease_duration.0, &self.selector).await?;
        election.shards = self.shards;
        Replica::join(client, election, self.webhooks.webhook_listen.is_some()).await.map(Some)
    }
}

pub fn main(args: Args) -> Result<ExitCode> {
    let (format, (traces, warnings)) = (args.log_format, traces::provider());
    logging::start(format, "info", args.log_writes, traces.as_ref())?;
    for error in warnings {
        tracing::warn!(error, "an OpenTelemetry variable cannot be used");
    }
    match block_on(run(args)) {
        Ok(()) => {
            if let Some(traces) = traces {
                traces.shutdown_with_timeout(Duration::from_secs(2)).ok();
            }
            Ok(ExitCode::SUCCESS)
        }
        // No waiting for the last traces: passes may still be running, with the Lease lost.
        Err(error) if format == logging::Format::Json => {
            tracing::error!(error = format!("{error:#}"), "exiting");
            Ok(ExitCode::FAILURE)
        }
        Err(error) => Err(error),
    }
}

async fn run(args: Args) -> Result<()> {
    args.check_shards()?;
    let loader = args.loading.loader()?;
    let connect =
        async || args.cluster.connect().await.inspect(|client| loader.read_pull_secrets_from(client));
    // A mistake in a file is named before any trouble with the cluster, unless pulling it needs the cluster.
    let early = if loader.default_pull_secret.is_some() { Some(connect().await?) } else { None };
    files::check(&loader, &args.files).await?;
    let client = match early {
        Some(client) => client,
        None => connect().await?,
    };
    let mut replica = args.replica(&client).await?;
    let (leads, leading) = watch::channel(replica.is_none());
    let roster = replica.as_ref().and_then(|replica| replica.roster.clone());
    let webhooks = args.webhooks.open(&client, &args.lease_name(), roster).await?;
    let listener = serve::listen(args.listen).await?;
    let ip = args.advertise_address.or(Some(args.listen.ip()).filter(|ip| !ip.is_unspecified()));
    let address = ip.zip(listener.local_addr().ok()).map(|(ip, bound)| SocketAddr::new(ip, bound.port()));
    let host = Host {
        address,
        peers: replica.as_mut().map(|replica| replica.introduce(address)).transpose()?,
        shards: replica.as_ref().and_then(|replica| replica.shards.clone()),
        leading,
        webhooks: webhooks.as_ref().map(|(_, endpoint)| endpoint.clone()),
        lease: replica.as_ref().map(|replica| replica.election.lease()),
        roots: args.loading.common.registries.roots()?,
        client,
        loader,
        namespaces: (!args.namespace.is_empty()).then(|| args.namespace.into_iter().collect()),
        review_interval: args.review_interval.0,
    };
    let fleet = Fleet::new(host, PassHooks { archive: args.recording.archive()?, listener: None });

    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let mut told_to_stop = async || tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} };
    let mut server = tokio::spawn(serve::serve(listener, fleet.clone()));
    let webhooks = webhooks
        .map(|(listener, endpoint)| serve::webhooks::Server::start(listener, endpoint, &fleet))
        .transpose()?;
    replica.iter().for_each(|replica| replica.start(&fleet));
    let follow = async {
        if args.files.is_empty() {
            resources::follow(&fleet, args.selector).await
        } else {
            files::follow(&fleet, &args.files).await
        }
    };
    let mut lead = Box::pin(async {
        match &replica {
            Some(replica) => replica.lead(&leads).await,
            None => std::future::pending().await,
        }
    });
    let mut follow = Box::pin(follow);
    // `follow` comes first, so that it has its turn when `lead` yields.
    tokio::select! {
        biased;
        result = &mut follow => result?,
        result = &mut server => result??,
        result = &mut lead => result?,
        () = told_to_stop() => {}
    }
    tracing::info!("draining");
    let (is_leading, draining_since) = (fleet.host.is_leading(), Instant::now());
    // They would end with their plugins, before the next owner is told how far they have got.
    let watches = fleet.host.client.watches.all();
    drop(follow);
    let release_shards = OptionFuture::from(fleet.host.shards.as_deref().map(Shards::leave));
    tokio::select! {
        _ = async { tokio::join!(release_shards, fleet.drain()) } => {}
        result = &mut lead, if is_leading => result?,
        () = told_to_stop() => bail!("stopped before the passes under way had ended"),
        () = tokio::time::sleep(DRAIN) => bail!("passes were still under way after {DRAIN:?}"),
    }
    drop(lead);
    // The Lease may have been won a moment ago, before this replica began to lead.
    if let Some(replica) = &replica {
        replica.step_down(&watches).await;
    }
    let leave = async { _ = OptionFuture::from(replica.as_ref().map(Replica::leave)).await };
    let stop = async {
        match webhooks {
            Some(webhooks) => webhooks.stop(draining_since, leave).await,
            None => leave.await,
        }
    };
    tokio::select! { () = stop => {}, () = told_to_stop() => {} }
    tracing::info!("stopped");
    Ok(())
}
