//! The end-to-end tests. They are one binary so that they link once and share one cluster.

mod all_five;
mod authoring;
mod baremetal_machine;
mod capabilities;
mod engine;
mod go;
mod inspect;
mod logins;
mod metal3_data;
mod on_call;
mod operating;
mod operator;
mod orc_server;
mod plugins;
mod proxy;
mod recording;
mod released;
mod rollouts;
mod run;
mod sandbox;
mod server_binding;
mod shards;
mod siderolink_annotator;
mod signing;
mod webhooks;
