use std::{borrow::Cow, collections::BTreeMap};

use kube::{Resource, api::ObjectMeta, core::DynamicResourceScope};
use serde::{Deserialize, Serialize};

/// An API group.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Group(pub &'static str);

#[derive(Debug, Clone, Deserialize)]
pub struct Item {
    pub metadata: ObjectMeta,
    pub spec: ItemSpec,
    #[serde(default)]
    pub status: ItemStatus,
}

#[derive(Debug, Clone, Deserialize)]
pub struct ItemSpec {
    pub edit: i64,
    pub image: String,
    pub settings: BTreeMap<String, String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ItemStatus {
    pub observed_generation: i64,
    pub entries: usize,
}

/// Not derived, since the group is known only at run time.
impl Resource for Item {
    type DynamicType = Group;
    type Scope = DynamicResourceScope;

    fn kind(_: &Group) -> Cow<'_, str> {
        "Item".into()
    }

    fn group(group: &Group) -> Cow<'_, str> {
        group.0.into()
    }

    fn version(_: &Group) -> Cow<'_, str> {
        "v1".into()
    }

    fn plural(_: &Group) -> Cow<'_, str> {
        "items".into()
    }

    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}
