//! The benchmark's controller, as a plugin.

use std::collections::BTreeMap;

use pintle_sdk::{Kind, prelude::*};

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Item {
    api_version: String,
    metadata: ObjectMeta,
    spec: ItemSpec,
    #[serde(default)]
    status: ItemStatus,
}
resource!(Item, "bench.pintle.dev/v1", "items");

#[derive(Serialize, Deserialize)]
struct ItemSpec {
    edit: i64,
    image: String,
    settings: BTreeMap<String, String>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct ItemStatus {
    observed_generation: i64,
    entries: usize,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Settings {
    group: Option<String>,
    ignores_own_writes: bool,
}

/// Sets the status, and returns the child to apply if the present one differs.
pub fn decide(item: &mut Item, child: Option<&ConfigMap>) -> Option<ConfigMap> {
    let mut data = item.spec.settings.clone();
    data.extend([("edit".into(), item.spec.edit.to_string()), ("image".into(), item.spec.image.clone())]);
    item.status = ItemStatus { observed_generation: item.metadata.generation, entries: data.len() };
    child.is_none_or(|child| child.data != data).then(|| {
        let mut metadata = ObjectMeta::named(item.name()).owned_by(item);
        metadata.owner_references[0].api_version.clone_from(&item.api_version);
        ConfigMap { metadata, data }
    })
}

struct Items;

impl Controller for Items {
    type Object = Item;

    fn describe(mut plugin: Manifest) -> Manifest {
        let Settings { group, ignores_own_writes } = plugin.settings();
        if ignores_own_writes {
            plugin = plugin.ignores_own_writes();
        }
        if let Some(group) = group {
            plugin = plugin.kind(Kind::new(format!("{group}/v1"), "Item", "items"));
        }
        plugin.filter(Filter::generation_changed()).owns::<ConfigMap>()
    }

    fn reconcile(item: &mut Item, cx: &Context) -> Result<Action> {
        // How the benchmark makes a bad neighbour.
        while std::hint::black_box(item.spec.edit) < 0 {}

        let child = cx.get(item.name())?;
        if let Some(wanted) = decide(item, child.as_ref()) {
            cx.apply(&wanted)?;
        }
        Ok(Action::Done)
    }
}
export!(Items);
