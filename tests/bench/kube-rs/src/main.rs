//! The benchmark's controllers, natively on kube-rs: one for the Items of each API group in `BENCH_GROUP`, or with
//! `apps` there, the one for Deployments. It prints "revisited" after `BENCH_OBJECTS` passes.

mod apps;
mod common;
mod item;
mod items;

use hyper_util::{
    client::legacy::{self, connect::HttpConnector},
    rt::TokioExecutor,
};
use kube::{Client, client::ConfigExt};
use tower::{BoxError, ServiceBuilder};

use self::common::Countdown;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// The default client leaves Nagle's algorithm on, which holds up each new connection.
async fn connect() -> anyhow::Result<Client> {
    let config = kube::Config::infer().await?;
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    let http = legacy::Client::builder(TokioExecutor::new())
        .build(config.rustls_https_connector_with_connector(tcp)?);
    let layers = ServiceBuilder::new().layer(config.base_uri_layer()).option_layer(config.auth_layer()?);
    Ok(Client::new(layers.map_err(BoxError::from).service(http), config.default_namespace))
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let (client, countdown) = (connect().await?, Countdown::new(std::env::var("BENCH_OBJECTS")?.parse()?));
    match &*std::env::var("BENCH_GROUP")? {
        "apps" => apps::run(client, countdown).await,
        groups => items::run(client, groups.split(',').collect(), countdown).await,
    }
    Ok(())
}
