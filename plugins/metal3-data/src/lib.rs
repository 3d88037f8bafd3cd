//! Claims IP addresses for a Metal3Data, and renders its template into cloud-init's two Secrets.

mod claims;
mod meta_data;
mod network_data;
mod pools;
mod release;
mod secrets;
mod sources;
mod template;
#[cfg(test)]
mod tests;
mod types;

use cluster_api::{
    RESYNC, WAIT, WatchFilter, cluster_name, cluster_of,
    metal3::Host,
    v1beta1::{Cluster, Machine},
};
use pintle_sdk::prelude::*;

use template::Template;
use types::{DataClaim, GenericAddress, GenericClaim, Metal3Address, Metal3Claim, Metal3Data, Metal3Machine};

/// On the Metal3Data and on each of its claims.
const FINALIZER: &str = "metal3data.infrastructure.cluster.x-k8s.io";

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
struct Settings {
    watch_filter: WatchFilter,
    host_name_preallocation: bool,
}

struct Data;

impl Controller for Data {
    type Object = Metal3Data;

    fn describe(mut plugin: Manifest) -> Manifest {
        let Settings { watch_filter, .. } = plugin.settings();
        let filtered = |watch| watch_filter.filters().fold(watch, Watch::filter);
        // `reads` is for a claim that has the wanted name but still belongs to another Metal3Data.
        for trigger in [Trigger::owner, Trigger::reads] {
            plugin = plugin
                .watch(filtered(Watch::of::<Metal3Claim>(trigger())))
                .watch(filtered(Watch::of::<GenericClaim>(trigger()).optional()));
        }
        watch_filter
            .filters()
            .fold(plugin, Manifest::filter)
            .edits()
            .resync(RESYNC)
            .reads::<Cluster>()
            .reads::<Template>()
            .reads::<DataClaim>()
            .reads::<Metal3Machine>()
            .reads::<Machine>()
            .reads::<Host>()
            .reads::<Metal3Address>()
            .watch(Watch::of::<GenericAddress>(Trigger::reads()).optional())
            .may::<Metal3Claim>(&[Verb::Create, Verb::Patch, Verb::Delete])
            .may::<GenericClaim>(&[Verb::Create, Verb::Patch, Verb::Delete])
            .may::<Secret>(&[Verb::Get, Verb::Create])
    }

    fn reconcile(data: &mut Metal3Data, cx: &Context) -> Result<Action> {
        match cluster_of::<Cluster>(data, cx)? {
            Some(cluster) if cluster.pauses(data) => Ok(WAIT),
            _ if data.is_terminating() => release::release(data, cx),
            None if cluster_name(data).is_none() => Ok(Action::Done),
            None => Ok(WAIT),
            Some(cluster) => {
                if let Err(error) = data.spec.check() {
                    data.status.error_message = Some(error.to_string());
                    return Err(error);
                }
                data.add_finalizer(FINALIZER);
                cx.save(data)?;
                let outcome = secrets::provide(data, cluster.name(), cx);
                data.status.error_message = outcome.as_ref().err().map(Error::to_string);
                outcome
            }
        }
    }
}

export!(Data);
