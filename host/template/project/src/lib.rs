//! Keeps a ConfigMap for each Site, and reports on it in the Site's Ready condition.

#[cfg(test)]
mod tests;
mod types;

use k8s_openapi::api::core::v1::ConfigMap;
use pintle_sdk::k8s::prelude::*;

use types::Site;

struct Sites;

impl Controller for Sites {
    type Object = Site;

    /// What the plugin watches and asks to be allowed, besides reading Sites and writing their status.
    fn describe(plugin: Manifest) -> Manifest {
        plugin.crd::<Site>().owns::<ConfigMap>()
    }

    /// What changes in `site` is saved afterwards, also when this returns an error.
    fn reconcile(site: &mut Site, cx: &Context) -> Result<Action> {
        if site.is_terminating() {
            return Ok(Action::Done);
        }
        let published = publish(site, cx);
        let ready = match &published {
            Ok(()) => Condition::new("Ready", true, "Published"),
            Err(why) => Condition::new("Ready", false, "PublishFailed").message(why.to_string()),
        };
        let ready = ready.observed(site.generation());
        let status = site.status.get_or_insert_default();
        status.conditions.set(ready, cx.now());
        published.map(|()| Action::Done)
    }
}

fn publish(site: &Site, cx: &Context) -> Result<()> {
    let mut page = ConfigMap::default();
    page.metadata.name = Some(format!("{}-page", site.name()));
    page.add_owner(site);
    let data = page.data.get_or_insert_default();
    data.insert("title".into(), site.spec.title.clone());
    cx.apply(&page)?;
    tracing::debug!(title = site.spec.title, "published");
    Ok(())
}

export!(Sites);
