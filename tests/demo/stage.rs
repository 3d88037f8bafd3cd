//! What the chapters share: a cluster, and a host that runs `server-binding`.

use pintle_tests::{Cluster, Finish, Host, Proxy, Swappable, pintle, plugin, sidero};

use crate::narrator::{chapter, command, observed, output, say};

/// Fields drop in order, so the host goes before what it depends on.
pub struct Stage {
    pub host: Host,
    /// Counts the host's requests.
    pub proxy: Proxy,
    pub plugin_file: Swappable,
    pub cluster: Cluster,
}

impl Stage {
    pub fn set_up() -> Stage {
        let plugin_file = Swappable::copy_of(plugin("server-binding"));

        chapter("A cluster and a plugin");
        say("Starting etcd and kube-apiserver on loopback. Your kubeconfig and clusters are not touched.");
        let cluster = Cluster::start();
        cluster.crds("sidero");
        observed(&format!("{} serves Sidero's kinds", cluster.kubeconfig().server));

        say(
            "The plugin is Sidero's ServerBinding controller as a WebAssembly component. It declares its needs:",
        );
        command("pintle inspect server-binding.wasm");
        output(&pintle().arg("inspect").arg(plugin_file.path()).finish().success());

        command("pintle run server-binding.wasm &");
        let proxy = Proxy::start(&cluster);
        let account = cluster.account_with_rules(sidero::server_binding_rules());
        let host = Host::on(&cluster).kubeconfig(account).proxy(&proxy).file(plugin_file.path()).start();
        observed(&format!("the host runs as process {}, with only those permissions", host.id()));
        Stage { host, proxy, plugin_file, cluster }
    }

    pub fn tear_down(self) {
        chapter("Cleaning up");
        let status = self.host.stop();
        assert!(status.success(), "the host ended with {status} on SIGTERM");
        drop(self);
        observed("the host stopped cleanly on SIGTERM, and the cluster is gone");
    }
}
