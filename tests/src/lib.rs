//! The harness shared by the end-to-end tests and the demo.
//!
//! It runs the real `pintle` binary against a real etcd and kube-apiserver on loopback. Every call blocks,
//! objects are untyped JSON, and a failure is a panic that says what was expected.
//!
//! ```text
//! let cluster = Cluster::shared();
//! let lab = cluster.fresh_namespace();
//! let host = Host::on(cluster).namespace(lab.name()).file(fixture("widget")).start();
//! lab.create(json!({"apiVersion": "test.pintle.dev/v1", "kind": "Widget", "metadata": {"name": "w"}}));
//! lab.wait_for(WIDGET, "w", |widget| widget["status"]["ready"] == true);
//! ```
//!
//! Never sleep to let something happen. To show that nothing happened, wait for the pass that would have
//! done it ([`Log::wait_pass`]) and then assert.

mod accounts;
mod api;
mod background;
pub mod chaos;
mod cli;
mod cluster;
mod command;
mod components;
mod control_plane;
pub mod cosign;
mod crds;
mod go;
mod host;
pub mod installation;
mod janitor;
mod kubeconfig;
mod lease;
mod log;
mod paths;
mod process;
mod proxy;
pub mod registry;
pub mod sidero;
mod wait;
mod webhook_client;
mod yaml;

pub use api::{Api, Kind, Response};
pub use background::runtime;
pub use cli::{pintle, pintle_at};
pub use cluster::Cluster;
pub use command::{Finish, Output};
pub use components::{Swappable, example, fixture, native_fixture, plugin};
pub use control_plane::free_port;
pub use go::pintle_with_go;
pub use host::{Host, HostBuilder};
pub use janitor::temp_dir;
pub use kubeconfig::Kubeconfig;
pub use lease::Lease;
pub use log::Log;
pub use paths::{repository, tool};
pub use process::Process;
pub use proxy::{Proxy, Reply, Request, Rule, RuleBuilder};
pub use serde_json::{Value, json};
pub use wait::{DEADLINE, Observation, eventually, eventually_within};
pub use webhook_client::WebhookClient;
pub use yaml::{parse_yaml, read_yaml};
